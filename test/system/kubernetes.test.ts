// The chart on a real API server. With no kubelet, its pods are run here from what that server has stored.
import { execFileSync } from 'node:child_process';
import { chownSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import type { ClusterStatus } from '#common/protocol/messages';
import { background, ROOT, run } from '../support/command.ts';
import { type Container, Image } from '../support/image.ts';
import { BridgedNetwork, type Namespace } from '../support/namespaces.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';

const JOB = `
  import { connect } from '/opt/shoal/dist/packages/client/src/index.js';
  const app = await connect({ id: 'job', name: 'job', ttlMs: 3600_000, config: { 'push.data.replicate': false } });
  const shuffle = await app.createShuffle({ name: 'kept', maps: 1, partitions: 24 });
  if ((await shuffle.status()).committed === 0) {
    const writer = shuffle.writer(0);
    for (let partition = 0; partition < 24; partition++) writer.write(partition, Buffer.from('a record'));
    await writer.commit();
  }
  let records = 0;
  for await (const { length } of shuffle.read({ from: 0, to: 24 })) records += length;
  console.log(records);
  await app.close();`;

interface PodSpec {
  serviceAccountName?: string;
  volumes: { name: string; configMap?: { name: string }; secret?: { secretName: string } }[];
  containers: {
    args: string[];
    env: { name: string; value?: string; valueFrom?: { fieldRef: { fieldPath: string } } }[];
    volumeMounts: { name: string; mountPath: string; readOnly?: boolean }[];
    readinessProbe: { httpGet: { path: string } };
    ports: { name: string; containerPort: number }[];
    lifecycle?: { preStop: { exec: { command: string[] } } };
  }[];
}

/** Gives the way to run kubectl and helm against it. */
async function startApiServer(folder: string, { wrapper, address }: Namespace) {
  const start = (command: string) =>
    background(wrapper[0]!, [...wrapper.slice(1), ...command.split(/\s+/)], { cwd: folder });
  execFileSync('openssl', ['genrsa', '-out', join(folder, 'signing.key'), '2048'], { stdio: 'pipe' });
  writeFileSync(join(folder, 'tokens.csv'), 'admin-token,admin,1,system:masters\n');
  start('etcd --data-dir etcd');
  start(`kube-apiserver --etcd-servers=http://127.0.0.1:2379 --cert-dir=. --advertise-address=${address}
    --token-auth-file=tokens.csv --authorization-mode=RBAC --service-cluster-ip-range=198.19.255.0/24
    --service-account-issuer=test --service-account-key-file=signing.key --service-account-signing-key-file=signing.key`);
  const cluster = { server: `https://${address}:6443`, 'certificate-authority': 'apiserver.crt' };
  const settings = {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': 'test',
    clusters: [{ name: 'test', cluster }],
    users: [{ name: 'test', user: { token: 'admin-token' } }],
    contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
  };
  writeFileSync(join(folder, 'kubeconfig'), JSON.stringify(settings), { mode: 0o600 });
  const tool = async (program: string, ...args: string[]): Promise<string> => {
    const outcome = await run(program, args, {
      env: { KUBECONFIG: join(folder, 'kubeconfig'), HOME: folder, NO_PROXY: address },
    });
    if (outcome.code !== 0) throw new Error(`${program} failed: ${outcome.stderr}`);
    return outcome.stdout;
  };
  await expect
    .poll(() => tool('kubectl', 'get', '--raw', '/readyz'), { timeout: 120_000, interval: 1000 })
    .toBe('ok');
  return tool;
}

test('masters find each other before they are ready, and only a scale-down decommissions a worker', async () => {
  const folder = temporaryFolder();
  const network = await BridgedNetwork.create(7);
  onTestFinished(() => network.remove());
  const server = network.nodes[6]!;
  const [image, tool] = await Promise.all([Image.build(folder), startApiServer(folder, server)]);
  const get = async <T>(what: string): Promise<T> =>
    JSON.parse(await tool('kubectl', 'get', what, '-o', 'json')) as T;
  const helm = (...more: string[]) =>
    tool('helm', 'upgrade', '--install', 'shoal', join(ROOT, 'deploy', 'helm', 'shoal'), ...more);
  await helm();

  const preparePod = async (role: string, ordinal: number, namespace: Namespace) => {
    const name = `shoal-${role}-${ordinal}`;
    const pod = (await get<{ spec: { template: { spec: PodSpec } } }>(`statefulset/shoal-${role}`)).spec
      .template.spec;
    const { args, env, volumeMounts, readinessProbe, ports, lifecycle } = pod.containers[0]!;
    const volume = (id: string, files: Record<string, string>, encoding?: 'base64'): string => {
      const path = join(folder, name, id);
      mkdirSync(path, { recursive: true });
      chownSync(path, 1000, 1000);
      for (const [file, text] of Object.entries(files)) writeFileSync(join(path, file), text, encoding);
      return path;
    };
    const mounts = [];
    for (const { name: id, mountPath: target, readOnly } of volumeMounts) {
      const { configMap, secret } = pod.volumes.find((one) => one.name === id) ?? {};
      const source = configMap ? `configmap/${configMap.name}` : secret && `secret/${secret.secretName}`;
      const files = source ? (await get<{ data: Record<string, string> }>(source)).data : {};
      mounts.push({ source: volume(id, files, secret && 'base64'), target, readOnly });
    }
    if (pod.serviceAccountName) {
      const token = (await tool('kubectl', 'create', 'token', pod.serviceAccountName)).trim();
      const files = {
        token,
        namespace: 'default',
        'ca.crt': readFileSync(join(folder, 'apiserver.crt'), 'utf8'),
      };
      mounts.push({
        source: volume('account', files),
        target: '/var/run/secrets/kubernetes.io/serviceaccount',
      });
    }
    const fields: Record<string, string> = { 'metadata.name': name, 'status.podIP': namespace.address };
    const own = Object.fromEntries(
      env.map((one) => [one.name, one.value ?? fields[one.valueFrom!.fieldRef.fieldPath]!]),
    );
    const container: Container = {
      network: namespace,
      mounts,
      env: { ...own, KUBERNETES_SERVICE_HOST: server.address, KUBERNETES_SERVICE_PORT: '6443' },
    };
    const probe = `http://${namespace.address}:${ports.find((port) => port.name === 'http')!.containerPort}${readinessProbe.httpGet.path}`;
    return {
      container,
      start: () => image.start(container, [...image.entrypoint, ...args]),
      readiness: async () => (await fetch(probe)).status,
      preStop: () => image.run(container, lifecycle!.preStop.exec.command),
    };
  };
  const masters = await Promise.all(
    [0, 1, 2].map((index) => preparePod('master', index, network.nodes[index]!)),
  );
  const workers = await Promise.all(
    [0, 1, 2].map((index) => preparePod('worker', index, network.nodes[3 + index]!)),
  );

  // Every pod starts before the cluster's DNS has any of their names.
  image.setHosts({});
  const running = [...masters, ...workers].map((pod) => pod.start());
  for (const { readiness } of masters) await expect.poll(readiness).toBe(503);
  const nameOf = (index: number): string => `shoal-master-${index}.shoal-master.default.svc.cluster.local`;
  image.setHosts(
    Object.fromEntries(masters.map((_, index) => [nameOf(index), network.nodes[index]!.address])),
  );
  for (const { readiness } of [...masters, ...workers])
    await expect.poll(readiness, { timeout: 60_000 }).toBe(200);

  const asUser = async (...command: string[]): Promise<string> => {
    const outcome = await image.run(masters[0]!.container, [
      'sh',
      '-c',
      'RSS_TOKEN=$(shoal token --user me) "$@"',
      'sh',
      ...command,
    ]);
    expect(outcome).toMatchObject({ code: 0 });
    return outcome.stdout;
  };
  const job = () => asUser('node', '--input-type=module', '--eval', JOB);
  const holders = async () =>
    (JSON.parse(await asUser('shoal', 'status', '--json')) as ClusterStatus).workers.filter(
      ({ copies }) => copies > 0,
    );
  expect(await job()).toBe('24\n');
  expect(await workers[2]!.preStop()).toEqual({ code: 0, stdout: '', stderr: '' });
  expect(await holders()).toHaveLength(3);

  const secret = await get<{ data: object }>('secret/shoal');
  await helm('--set', 'worker.replicas=1');
  expect(await get('secret/shoal')).toMatchObject({ data: secret.data });
  // The hooks outlast masters that cannot be reached at first.
  const cut = network.nodes[4]!;
  cut.cutOff(network.nodes.slice(0, 3).map(({ address }) => address));
  const hooks = Promise.all(workers.map(({ preStop }) => preStop()));
  await sleep(10_000);
  cut.reconnect();
  expect(await hooks).toMatchObject([{ code: 0, stdout: '' }, { code: 0 }, { code: 0 }]);
  expect(await Promise.all(running.slice(4).map(({ exited }) => exited))).toEqual([0, 0]);
  expect([await job(), await holders()]).toMatchObject(['24\n', [{ host: network.nodes[3]!.address }]]);

  await helm('--dry-run=server', '--set', 'tls.secretName=certificate,master.replicas=3');
  await expect(helm('--set', 'master.replicas=1')).rejects.toThrow('master.replicas was 3 at the install');
  await tool('helm', 'uninstall', 'shoal');
  expect(await workers[0]!.preStop()).toEqual({ code: 0, stdout: '', stderr: '' });
});
