// The chart on a real control plane. With no kubelet, its pods are run here from what the API server has stored.
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import type { IncomingMessage } from 'node:http';
import { createServer, get } from 'node:https';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import type { ClusterStatus } from '#common/protocol/messages';
import { ROOT } from '../support/command.ts';
import { ControlPlane } from '../support/control-plane.ts';
import { Authority } from '../support/credentials.ts';
import { Image } from '../support/image.ts';
import { CORE, Kubelet } from '../support/kubelet.ts';
import { BridgedNetwork } from '../support/namespaces.ts';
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

const PODS = ['master', 'worker'].flatMap((role) => [0, 1, 2].map((ordinal) => `shoal-${role}-${ordinal}`));
const WORKERS = '/apis/apps/v1/namespaces/default/statefulsets/shoal-worker';
const EXTERNAL = 'external.metrics.k8s.io';
const PATIENT = { timeout: 120_000, interval: 500 };

const scratch = mkdtempSync(join(tmpdir(), 'shoal-image-'));
let image: Image;
beforeAll(async () => void (image = await Image.build(scratch)));
afterAll(() => rmSync(scratch, { recursive: true, force: true }));

/** Four nodes in two zones. With IPv6, the pods are told of no other address. */
async function startCluster({ ipv6 }: { ipv6: boolean }) {
  const folder = temporaryFolder();
  const network = await BridgedNetwork.create(PODS.length + 1);
  onTestFinished(() => network.remove());
  const place = (pod: string) => {
    const node = network.nodes[PODS.indexOf(pod)]!;
    return { network: node, address: ipv6 ? `fd00::${PODS.indexOf(pod) + 1}` : node.address };
  };
  if (ipv6)
    for (const { network, address } of PODS.map(place))
      network.ip(`address add ${address}/64 dev eth0 nodad`);
  const plane = await ControlPlane.start(folder, network.nodes.at(-1)!);
  const kubelet = new Kubelet({ plane, image, folder, place });
  await kubelet.start(['east', 'west', 'east', 'west']);
  image.setHosts({});
  onTestFinished(async ({ task }) => {
    if (task.result?.state === 'fail') console.error(await plane.tool('kubectl', 'get', 'pods,pvc,events'));
  });

  const asUser = async (...command: string[]): Promise<string> => {
    const withToken = ['sh', '-c', 'RSS_TOKEN=$(shoal token --user me) "$@"', 'sh', ...command];
    const outcome = await kubelet.pods.get('shoal-master-0')!.exec(withToken);
    expect(outcome).toMatchObject({ code: 0 });
    return outcome.stdout;
  };
  const ready = (): string[] => PODS.filter((name) => kubelet.pods.get(name)?.ready);
  return {
    folder,
    network,
    plane,
    kubelet,
    kubectl: (command: string) => plane.tool('kubectl', ...command.split(' ')),
    helm: (...more: string[]) =>
      plane.tool('helm', 'upgrade', '--install', 'shoal', join(ROOT, 'deploy', 'helm', 'shoal'), ...more),
    nameMasters() {
      const names = PODS.slice(0, 3).map(
        (pod) => [`${pod}.shoal-master.default.svc.cluster.local`, place(pod).address] as const,
      );
      image.setHosts(Object.fromEntries(names));
    },
    awaitReady: (count: number) => expect.poll(ready, PATIENT).toHaveLength(count),
    takeStops: async (count: number): Promise<string[]> => {
      await expect.poll(() => kubelet.stops, PATIENT).toHaveLength(count);
      return kubelet.stops.splice(0).sort();
    },
    job: () => asUser('node', '--input-type=module', '--eval', JOB),
    workers: async () => (JSON.parse(await asUser('shoal', 'status', '--json')) as ClusterStatus).workers,
  };
}

test('with claims, a restart and an uninstall are quick, and all other ends of a pod move its data', async () => {
  const cluster = await startCluster({ ipv6: false });
  const { plane, kubelet, network, kubectl, helm, awaitReady, takeStops, job, workers } = cluster;
  const podOf = (ordinal: number) => kubelet.pods.get(`shoal-worker-${ordinal}`)!;
  const holders = async () =>
    (await workers())
      .filter(({ copies }) => copies > 0)
      .map(({ host }) => host)
      .sort();
  const hostsOf = (...ordinals: number[]) => ordinals.map((ordinal) => podOf(ordinal).network.address);
  const readiness = async (host: string, port: number) =>
    (await fetch(`http://${host}:${port}/readyz`)).status;
  await kubectl('label namespace default pod-security.kubernetes.io/enforce=restricted');
  await helm();

  // Every pod starts before the cluster's DNS has any of their names.
  for (const { address } of network.nodes.slice(0, 3))
    await expect.poll(() => readiness(address, 9098), PATIENT).toBe(503);
  cluster.nameMasters();
  await awaitReady(6);
  expect(new Set((await workers()).map(({ rack }) => rack))).toEqual(new Set(['east', 'west']));
  expect((await podOf(0).exec(['shoal', 'config', '--role', 'worker'])).stdout).toMatch(
    new RegExp(`rss.host.id +${podOf(0).node}`),
  );
  expect(await job()).toBe('24\n');

  await kubectl('rollout restart statefulset/shoal-worker');
  expect(await takeStops(3)).toEqual(
    PODS.slice(3).map((pod) => `${pod} 0 SIGINT: the next pod gets the same volumes`),
  );
  await kubectl('rollout status statefulset/shoal-worker');
  expect(await holders()).toEqual(hostsOf(0, 1, 2));

  await kubectl(
    `drain ${podOf(2).node} --delete-emptydir-data --pod-selector=app.kubernetes.io/component=worker`,
  );
  expect(await takeStops(1)).toEqual(['shoal-worker-2 0 SIGUSR2: EvictionByEvictionAPI']);
  await awaitReady(6);
  expect(await holders()).toEqual(hostsOf(0, 1));

  // This is what a kubelet does when its node shuts down.
  await podOf(0).stop();
  expect(await takeStops(1)).toEqual(['shoal-worker-0 0 SIGUSR2: the kubelet is ending the pod']);
  await kubectl('delete pod shoal-worker-0');
  await awaitReady(6);
  expect(await holders()).not.toContain(hostsOf(0)[0]);

  const blind = podOf(1).network;
  blind.cutOff([plane.address]);
  await kubectl('delete pod shoal-worker-1 --wait=false');
  expect(await takeStops(1)).toEqual([expect.stringContaining('shoal-worker-1 0 SIGUSR2: cannot read')]);
  blind.reconnect();
  await awaitReady(6);
  expect(await holders()).toContain(hostsOf(2)[0]);

  const secret = await plane.call<{ data: object }>(`${CORE}/secrets/shoal`);
  // A hand-over waits for masters that are away for longer than a worker would.
  const cut = podOf(2).network;
  cut.cutOff(network.nodes.slice(0, 3).map(({ address }) => address));
  await expect.poll(() => readiness(cut.address, 9096), PATIENT).toBe(503);
  await helm('--set', 'worker.replicas=1');
  await sleep(15_000);
  cut.reconnect();
  expect(await takeStops(2)).toEqual(
    PODS.slice(4).map((pod) => `${pod} 0 SIGUSR2: the workers are scaled down`),
  );
  expect([await job(), await holders()]).toEqual(['24\n', hostsOf(0)]);
  expect(await plane.call(`${CORE}/secrets/shoal`)).toMatchObject({ data: secret.data });

  await expect(helm('--set', 'master.replicas=1')).rejects.toThrow('master.replicas was 3 at the install');
  await plane.tool('helm', 'uninstall', 'shoal');
  expect(await takeStops(1)).toEqual(['shoal-worker-0 0 SIGINT: Shoal is being uninstalled']);
});

/** Stands in for Prometheus and its adapter: it gives the autoscaler what the leader exports. */
async function serveExternalMetrics(
  { plane, network }: Awaited<ReturnType<typeof startCluster>>,
  files: ReturnType<Authority['issue']>,
): Promise<void> {
  const [ca, cert, key] = (['ca', 'cert', 'key'] as const).map((name) =>
    readFileSync(files[`tls.${name}.file`]),
  );
  const answer = async (metricName: string): Promise<object> => {
    const apiVersion = `${EXTERNAL}/v1beta1`;
    if (!metricName)
      return { kind: 'APIResourceList', apiVersion: 'v1', groupVersion: apiVersion, resources: [] };
    const scrapes = network.nodes.slice(0, 3).map(async ({ address }) => {
      const scrape = get(`https://${address}:9098/metrics`, { ca, servername: 'shoal' });
      return text(((await once(scrape, 'response')) as [IncomingMessage])[0]);
    });
    const [, value] = new RegExp(`^${metricName} (.*)`, 'm').exec((await Promise.all(scrapes)).join(''))!;
    return { kind: 'ExternalMetricValueList', apiVersion, items: [{ metricName, value }] };
  };
  const server = createServer({ cert, key }, ({ url = '' }, response) => {
    void answer(/\/default\/(\w+)/.exec(url)?.[1] ?? '').then(
      (body) => response.setHeader('content-type', 'application/json').end(JSON.stringify(body)),
      () => response.writeHead(503).end(),
    );
  });
  await once(server.listen(0, network.address), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const { port } = server.address() as AddressInfo;
  const spec = { type: 'ExternalName', externalName: network.address };
  await plane.call(`${CORE}/services`, 'POST', { metadata: { name: 'adapter' }, spec });
  await plane.call('/apis/apiregistration.k8s.io/v1/apiservices', 'POST', {
    metadata: { name: `v1beta1.${EXTERNAL}` },
    spec: {
      group: EXTERNAL,
      version: 'v1beta1',
      groupPriorityMinimum: 100,
      versionPriority: 100,
      insecureSkipTLSVerify: true,
      service: { namespace: 'default', name: 'adapter', port },
    },
  });
}

test("on IPv6 with TLS and closed health, workers on the nodes' disks follow the autoscaler and leave no data behind", async () => {
  const cluster = await startCluster({ ipv6: true });
  const { folder, plane, kubectl, helm, awaitReady, takeStops, job, workers } = cluster;
  const files = new Authority(folder).issue('daemon', 'DNS:shoal');
  const [ca, cert, key] = (['ca', 'cert', 'key'] as const).map((name) =>
    readFileSync(files[`tls.${name}.file`], 'utf8'),
  );
  const stringData = { 'ca.crt': ca, 'tls.crt': cert, 'tls.key': key };
  await plane.call(`${CORE}/secrets`, 'POST', { metadata: { name: 'certificate' }, stringData });
  await serveExternalMetrics(cluster, files);
  const disks = [
    { type: 'emptyDir', kind: 'SSD', size: '100Mi' },
    { type: 'hostPath', path: '/mnt/big', kind: 'HDD' },
  ];
  const values = {
    tls: { secretName: 'certificate' },
    settings: { 'rss.http.health.open': false },
    service: { ipFamilyPolicy: 'PreferDualStack' },
    worker: {
      disks,
      replicas: 1,
      autoscaling: { minReplicas: 1, maxReplicas: 3, metricLabels: { job: 'shoal' } },
    },
  };
  writeFileSync(join(folder, 'values.json'), JSON.stringify(values));
  const upgrade = (...more: string[]) => helm('--values', join(folder, 'values.json'), ...more);
  const generation = async () =>
    (await plane.call<{ metadata: { generation: number } }>(WORKERS)).metadata.generation;
  cluster.nameMasters();
  await upgrade('--set', 'worker.autoscaling.enabled=true');
  await awaitReady(4);
  expect(await workers()).toMatchObject([
    { host: 'fd00::4', stores: [{ capacityBytes: 90 << 20 }, { capacityBytes: 0 }] },
  ]);

  // An application makes the master want two workers.
  expect(await job()).toBe('24\n');
  await awaitReady(5);
  const before = await generation();
  await upgrade('--set', 'worker.autoscaling.enabled=true');
  expect(await generation()).toBe(before);

  await kubectl('delete pod shoal-worker-0');
  expect(await takeStops(1)).toEqual(['shoal-worker-0 0 SIGUSR2: the next pod may not have these disks']);
  await awaitReady(5);
  expect([await job(), (await workers()).filter(({ copies }) => copies > 0)]).toMatchObject([
    '24\n',
    [{ host: 'fd00::5' }],
  ]);

  await kubectl('delete statefulset shoal-worker --cascade=foreground');
  expect(await takeStops(2)).toEqual(
    PODS.slice(3, 5).map((pod) => `${pod} 0 SIGINT: Shoal is being uninstalled`),
  );
});
