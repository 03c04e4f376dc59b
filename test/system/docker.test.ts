import { chownSync, existsSync, mkdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { ROOT, run } from '../support/command.ts';
import { type Container, Image } from '../support/image.ts';
import { BridgedNetwork } from '../support/namespaces.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';

const WORKERS = ['worker-1', 'worker-2', 'worker-3'];
const NOBODY = 65_534;

interface Service {
  entrypoint?: string[];
  command: string[];
  environment?: Record<string, string>;
  volumes: { type: string; source: string; target: string; read_only?: boolean }[];
}

test("the image, with the compose file's settings, gives a cluster that Prometheus finds and SIGTERM stops", async () => {
  const config = await run('docker-compose', [
    '--file',
    join(ROOT, 'docker', 'compose.yaml'),
    'config',
    '--format',
    'json',
  ]);
  expect(config).toMatchObject({ code: 0, stderr: '' });
  const { services } = JSON.parse(config.stdout.replaceAll('$$', '$')) as {
    services: Record<string, Service>;
  };
  for (const { type, source } of services.grafana!.volumes)
    expect([type, existsSync(source)]).toEqual(['bind', true]);

  const folder = temporaryFolder();
  const image = await Image.build(folder);
  const names = ['master', ...WORKERS, 'prometheus'];
  const network = await BridgedNetwork.create(names.length);
  onTestFinished(() => network.remove());
  image.setHosts(Object.fromEntries(names.map((name, index) => [name, network.nodes[index]!.address])));
  const volume = (name: string, target: string): string => {
    const path = join(folder, name);
    const { uid, gid } = statSync(image.root + target, { throwIfNoEntry: false }) ?? {
      uid: NOBODY,
      gid: NOBODY,
    };
    if (mkdirSync(path, { recursive: true })) chownSync(path, uid, gid);
    return path;
  };
  const containerOf = (name: string): Container => ({
    network: network.nodes[names.indexOf(name)],
    env: services[name]!.environment,
    mounts: services[name]!.volumes.map(({ type, source, target, read_only: readOnly }) => ({
      source: type === 'bind' ? source : volume(source, target),
      target,
      readOnly,
    })),
  });
  const commandOf = (name: string): string[] => [
    ...(services[name]!.entrypoint ?? image.entrypoint),
    ...services[name]!.command,
  ];
  const healthOf = async (name: string): Promise<number | null> =>
    (await image.run(containerOf(name), image.healthCheck)).code;

  expect(await image.run(containerOf('credentials'), commandOf('credentials'))).toMatchObject({ code: 0 });
  expect(await healthOf('master')).toBe(1);
  const daemons = ['master', ...WORKERS].map((name) => image.start(containerOf(name), commandOf(name)));
  for (const name of ['master', ...WORKERS]) await expect.poll(() => healthOf(name)).toBe(0);
  expect(readFileSync(`/proc/${daemons[0]!.first()}/status`, 'utf8')).toMatch(
    /^Uid:\t1000\t[^]*^NSpid:.*\t1$/m,
  );
  expect((await fetch(`http://${network.nodes[0]!.address}:9098/console.js`)).status).toBe(200);
  const doctor = 'RSS_TOKEN=$(shoal token --user me) shoal doctor --role master';
  expect(await image.run(containerOf('master'), ['sh', '-c', doctor])).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/(ok +shuffle through[^]*){3}/),
  });

  image.start({ ...containerOf('prometheus'), user: `${NOBODY}:${NOBODY}` }, [
    'prometheus',
    ...services.prometheus!.command,
  ]);
  const targets = async (): Promise<unknown> => {
    const response = await fetch(`http://${network.nodes.at(-1)!.address}:9090/api/v1/targets`);
    return ((await response.json()) as { data: { activeTargets: unknown } }).data.activeTargets;
  };
  await expect.poll(targets).toHaveLength(4);

  // Compose stops a service before those that it depends on.
  for (const some of [daemons.slice(1), daemons.slice(0, 1)]) {
    for (const daemon of some) process.kill(daemon.first(), 'SIGTERM');
    expect(await Promise.all(some.map(({ exited }) => exited))).toEqual(some.map(() => 0));
  }
  expect(existsSync(join(folder, 'worker-1', 'data', 'worker', 'shoal-worker', 'clean'))).toBe(true);
});
