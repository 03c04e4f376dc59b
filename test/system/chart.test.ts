// What the chart renders, and what it refuses. kubernetes.test.ts runs it.
import { join } from 'node:path';
import { load, loadAll } from 'js-yaml';
import { expect, test } from 'vitest';
import { ROOT, run } from '../support/command.ts';

const CHART = join(ROOT, 'deploy', 'helm', 'shoal');
const SCALED = { enabled: true, metricLabels: { job: 'shoal' } };

interface Manifest {
  kind: string;
  metadata: { name: string };
  data: Record<string, string>;
  spec: { replicas?: number; template: { spec: { containers: [object] } } };
}

const template = (values: object, ...flags: string[]) =>
  run('helm', ['template', 'shoal', CHART, '--values', '-', ...flags], { input: JSON.stringify(values) });

async function render(values: object, ...flags: string[]) {
  const { stdout, stderr } = await template(values, ...flags);
  expect(stderr).toBe('');
  const all = loadAll(stdout) as Manifest[];
  const ofKind = (wanted: string): Manifest[] => all.filter(({ kind }) => kind === wanted);
  const [master, worker] = ofKind('StatefulSet') as [Manifest, Manifest];
  const pods = [master, worker].map(({ spec }) => spec.template.spec);
  return { ofKind, worker, pods, settings: load(ofKind('ConfigMap')[0]!.data['rss.yaml']!) };
}

test.each([[''], ['master.replicas=1,worker.disks=4,existingSecret=mine,tls.secretName=certificate']])(
  'helm lints and renders the chart with %j',
  async (values) => {
    expect(await run('helm', ['lint', '--strict', CHART, '--set', values])).toMatchObject({ code: 0 });
    const { stdout } = await run('helm', ['template', 'prod', CHART, '--set', values]);
    expect(stdout.match(/^kind: (StatefulSet|PodDisruptionBudget)$/gm)).toHaveLength(4);
    expect([stdout.includes('rss.ha.enable'), stdout.includes('kind: Secret')]).toEqual([!values, !values]);
  },
);

test('each disk becomes a volume and a directory, whose capacity fits its size', async () => {
  const disks = [
    { type: 'emptyDir', kind: 'MEMORY', size: '1.5Gi' },
    { type: 'hostPath', path: '/mnt/big/', size: '2T' },
    { type: 'claim', kind: 'SSD', className: 'fast' },
  ];
  const { worker, pods, settings } = await render({ worker: { disks } });
  expect(settings).toMatchObject({
    'rss.worker.base.dirs': [
      '/mnt/disk1:disktype=MEMORY:capacity=1449551462b',
      '/mnt/disk2:capacity=2000000000000b',
      '/mnt/disk3:disktype=SSD',
    ],
  });
  expect(pods[1]).toMatchObject({
    affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [{}] } },
    volumes: expect.arrayContaining([
      { name: 'disk1', emptyDir: { medium: 'Memory', sizeLimit: '1.5Gi' } },
      { name: 'disk2', hostPath: { path: '/mnt/big/shoal.default', type: 'DirectoryOrCreate' } },
    ]),
  });
  const spec = { storageClassName: 'fast', resources: { requests: { storage: '100Gi' } } };
  expect(worker.spec).toMatchObject({ volumeClaimTemplates: [{ metadata: { name: 'disk3' }, spec }] });
});

test("the grace period has room for the worker's deadline", async () => {
  const { pods } = await render({ worker: { decommissionSeconds: 600 } });
  const env = expect.arrayContaining([{ name: 'RSS_WORKER_DRAIN_TIMEOUT', value: '600s' }]) as unknown;
  expect(pods[1]).toMatchObject({ terminationGracePeriodSeconds: 870, containers: [{ env }] });
});

test('masters and workers both get the account and the extras for the object store', async () => {
  const [variable, own] = [
    { name: 'AWS_REGION', value: 'a: "b"' },
    { name: 'OWN', value: '1' },
  ];
  const [source, volume] = [
    { secretRef: { name: 'keys' } },
    { name: 'nfs', nfs: { server: 'nas', path: '/' } },
  ];
  const mount = { name: 'nfs', mountPath: '/shared' };
  const { pods, ofKind } = await render({
    serviceAccount: { name: 'store' },
    extraEnv: [variable],
    extraEnvFrom: [source],
    extraVolumes: [volume],
    extraVolumeMounts: [mount],
    worker: { extraEnv: [own] },
  });
  const having = (item: object): unknown => expect.arrayContaining([item]);
  const containers = [{ env: having(variable), envFrom: [source], volumeMounts: having(mount) }];
  expect(pods).toMatchObject(
    Array(2).fill({ serviceAccountName: 'store', volumes: having(volume), containers }),
  );
  expect(pods.map((pod) => JSON.stringify(pod).includes('OWN'))).toEqual([false, true]);
  expect([ofKind('ServiceAccount'), ofKind('RoleBinding')]).toMatchObject([
    [],
    [{ subjects: [{ name: 'store' }] }],
  ]);

  const annotations = { 'eks.amazonaws.com/role-arn': 'role' };
  const made = (await render({ serviceAccount: { annotations } })).ofKind('ServiceAccount');
  expect(made).toMatchObject(Array(2).fill({ metadata: { annotations } }));
});

test.each([
  [{ settings: { 'rss.http.health.open': false } }],
  [{ settings: { rss: { http: { 'health.open': 'False' } } } }],
  [{ extraEnv: [{ name: 'RSS_HTTP_HEALTH_OPEN', value: 'false' }] }],
])('with %j, no probe asks for a closed path', async (values) => {
  const { pods } = await render(values);
  expect(JSON.stringify(pods)).not.toContain('httpGet');
  expect(pods[1]).toMatchObject({
    containers: [{ readinessProbe: { exec: { command: ['shoal', 'health', 'worker'] } } }],
  });
});

test.each([
  ['1.34.0', {}, 1],
  ['1.35.0-eks-1', {}, 0],
  ['1.34.0', { worker: { zoneAsRack: false } }, 0],
  ['1.34.0', { settings: { 'rss.worker.rack': 'one' } }, 0],
])('on Kubernetes %s with %j, the chart has %i ClusterRoles', async (version, values, count) => {
  expect((await render(values, '--kube-version', version)).ofKind('ClusterRole')).toHaveLength(count);
});

test('KEDA scales to zero by what the ServiceMonitor scrapes, with a token and mutual TLS', async () => {
  const { ofKind, worker } = await render({
    tls: { secretName: 'daemons' },
    settings: { 'rss.tls.mutual': true, 'rss.http.metrics.open': false },
    serviceMonitor: { enabled: true, tokenSecret: 'token', certificateSecret: 'scraper' },
    worker: {
      autoscaling: { enabled: true, minReplicas: 0, keda: { prometheusAddress: 'http://prometheus:9090' } },
    },
  });
  const query = 'max(shoal_master_workers_wanted{namespace="default",service="shoal-console"})';
  expect(ofKind('ScaledObject')).toMatchObject([
    { spec: { minReplicaCount: 0, triggers: [{ metadata: { query } }] } },
  ]);
  expect([ofKind('HorizontalPodAutoscaler'), worker.spec.replicas]).toEqual([[], undefined]);
  const tlsConfig = {
    serverName: 'shoal',
    ca: { secret: { name: 'daemons' } },
    keySecret: { name: 'scraper' },
  };
  const endpoints = [{ scheme: 'https', tlsConfig, authorization: { credentials: { name: 'token' } } }];
  expect(ofKind('ServiceMonitor')).toMatchObject([{ spec: { endpoints } }]);
});

test.each([
  [{ master: { replicas: 2 } }, 'replicas'],
  [{ worker: { replica: 5 } }, 'replica'],
  [{ worker: { disks: [{ type: 'emptyDir' }] } }, 'size'],
  [{ worker: { disks: [{ type: 'emptyDir', size: '100m' }] } }, 'size'],
  [{ worker: { disks: [{ type: 'claim', path: '/mnt' }] } }, 'path'],
  [{ worker: { autoscaling: { enabled: true } } }, 'set serviceMonitor.enabled'],
  [{ worker: { autoscaling: { ...SCALED, minReplicas: 0 } } }, 'only KEDA scales to zero'],
  [{ worker: { autoscaling: { ...SCALED, maxReplicas: 2 } } }, 'above maxReplicas'],
  [{ settings: { 'rss.worker.drain.timeout': '2h' } }, 'set worker.decommissionSeconds'],
  [{ serviceAccount: { name: 'mine', annotations: { a: 'b' } } }, 'annotate that account'],
  [{ serviceMonitor: { enabled: true }, settings: { 'rss.http.metrics.open': false } }, 'tokenSecret'],
  [{ serviceMonitor: { enabled: true }, settings: { 'rss.tls.mutual': true } }, 'certificateSecret'],
])('the chart refuses %j', async (values, cause) => {
  expect(await template(values)).toMatchObject({ code: 1, stderr: expect.stringContaining(cause) });
});
