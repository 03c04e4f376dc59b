import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { readMetric } from '#bench/rig/read-metric';
import { httpGet, startCluster } from '../../../test/support/cluster.ts';
import { holdPort, shoal } from '../../../test/support/command.ts';
import { freePort } from '../../../test/support/ports.ts';
import { temporaryFolder } from '../../../test/support/temporary-folder.ts';
import { type Config, DaemonProcess } from '../src/local/daemon-process.ts';

const OWN_PORTS = {
  RSS_MASTER_PORT: '0',
  RSS_MASTER_PROMETHEUS_METRIC_PORT: '0',
  RSS_WORKER_PROMETHEUS_METRIC_PORT: '0',
  RSS_WORKER_BASE_DIR_NUMBER: '0',
};

function spawnDaemon(role: 'master' | 'worker', config: Config, home = temporaryFolder()): DaemonProcess {
  const daemon = new DaemonProcess({ role, home, config, env: OWN_PORTS });
  onTestFinished(async () => void (await daemon.kill()));
  return daemon;
}

/** Runs a daemon that must not start, and gives all that it printed besides its log. */
async function refusal(role: 'master' | 'worker', config: Config, flags: string[] = []): Promise<string> {
  const master = role === 'worker' ? [`127.0.0.1:${await freePort()}`] : [];
  const settings = Object.entries(config).flatMap(([key, value]) => ['--set', `${key}=${value}`]);
  const { code, stdout, stderr } = await shoal(
    temporaryFolder(),
    [role, ...master, ...settings, ...flags],
    OWN_PORTS,
  );
  const message = stderr.replace(/^\{.*\n/gm, '');
  expect({ code, stdout, message }).toEqual({
    code: 1,
    stdout: '',
    message: expect.stringMatching(/^shoal: .*\n$/),
  });
  return message;
}

test('both daemons serve health, status and metrics, and stop cleanly on a signal', async () => {
  const { master, workers } = await startCluster({ workers: 1 });
  const worker = workers[0]!;
  for (const daemon of [master, worker]) {
    for (const path of ['/healthz', '/readyz'])
      expect(await httpGet(daemon, path)).toEqual({ status: 200, body: 'ok\n' });
    expect(JSON.parse((await httpGet(daemon, '/api/v1/status')).body)).not.toEqual({});
    expect((await httpGet(daemon, '/metrics/prometheus')).body).toContain('nodejs_eventloop_lag_p99_seconds');
    expect(await readMetric(daemon, 'shoal_build_info', { role: daemon.role })).toBe(1);
  }
  if (process.platform === 'linux')
    expect(readdirSync(`/proc/${worker.pid}/task`).length).toBeGreaterThan(128);
  expect(await worker.kill('SIGTERM')).toEqual({ code: 0, signal: null });
  expect(await master.kill('SIGINT')).toEqual({ code: 0, signal: null });
});

test('with metrics off health stays, and a sink gets a warning', async () => {
  const home = temporaryFolder();
  mkdirSync(join(home, 'conf'));
  const sinks = '*.sink.prometheusServlet.class=a.PrometheusServlet\n*.sink.csv.class=a.CsvSink\n';
  writeFileSync(join(home, 'conf', 'metrics.properties'), sinks);
  const master = spawnDaemon('master', { 'rss.metrics.system.enable': false }, home);
  await master.ready();
  expect((await httpGet(master, '/metrics')).status).toBe(404);
  expect((await httpGet(master, '/readyz')).status).toBe(200);
  expect(master.log.match(/\S+ has no effect/g)).toEqual(['*.sink.csv.class has no effect']);
});

test('a worker with no master is alive but not ready, and SIGTERM ends its start cleanly', async () => {
  const worker = spawnDaemon('worker', { 'rss.master.port': await freePort() });
  await worker.listening();
  expect((await httpGet(worker, '/healthz')).status).toBe(200);
  expect((await httpGet(worker, '/readyz')).status).toBe(503);
  expect(await worker.kill('SIGTERM')).toEqual({ code: 0, signal: null });
});

test('the master waits for its HTTP port to be released', async () => {
  const { port, release } = await holdPort();
  const master = spawnDaemon('master', {
    'rss.master.prometheus.metric.port': port,
    'rss.master.port.maxretry': 30,
  });
  await expect.poll(() => master.log).toContain('already in use');
  release();
  await master.ready();
  expect(master.httpPort).toBe(port);
});

describe('a start that cannot succeed names the cause', () => {
  test('a bad setting', async () => {
    expect(await refusal('master', { 'rss.worker.timeout': 120 })).toContain('rss.worker.timeout is "120"');
  });

  // Under a file, because root may write to any directory.
  test.each([
    ['master', 'rss.master.storage.dir'],
    ['worker', 'rss.worker.base.dirs'],
  ] as const)('an unwritable directory on a %s', async (role, key) => {
    const file = join(temporaryFolder(), 'file');
    writeFileSync(file, '');
    expect(await refusal(role, { [key]: join(file, 'data') })).toContain(join(file, 'data'));
  });

  test('an unwritable log', async () => {
    const file = join(temporaryFolder(), 'file');
    writeFileSync(file, '');
    expect(await refusal('master', {}, ['--log-file', join(file, 'a.log')])).toContain('cannot open the log');
  });

  test.each([
    ['master', 'rss.master.port'],
    ['master', 'rss.master.prometheus.metric.port'],
    ['worker', 'rss.pushserver.port'],
    ['worker', 'rss.worker.prometheus.metric.port'],
  ] as const)('a port in use on a %s: %s', async (role, key) => {
    const { port } = await holdPort();
    const message = await refusal(role, { [key]: port, 'rss.master.port.maxretry': 0 });
    expect(message).toContain(`127.0.0.1:${port}`);
    expect(message).toContain('in use');
  });

  test('no master', async () => {
    expect(await refusal('worker', { 'rss.register.worker.timeout': '300ms' })).toMatch(
      /gave up registering.*rss\.register\.worker\.timeout/,
    );
  });
});
