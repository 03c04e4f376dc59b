import { copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { underLoad } from '../operating/fixture.ts';
import { startSecure } from '../security/fixture.ts';
import { httpGet } from '../support/cluster.ts';
import { background, ROOT, run } from '../support/command.ts';
import { freePort } from '../support/ports.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';

const MONITORING = join(ROOT, 'deploy', 'monitoring');
const read = (name: string): string => readFileSync(join(MONITORING, name), 'utf8');

test('the alert rules pass their cases', async () => {
  expect(await run('promtool', ['test', 'rules', 'alerts.test.yml'], { cwd: MONITORING })).toMatchObject({
    code: 0,
  });
  for (const [, alert] of read('alerts.yml').matchAll(/- alert: (\w+)/g))
    expect(read('alerts.test.yml')).toMatch(new RegExp(`alertname: ${alert}\\s+exp_alerts`));
});

test('Prometheus finds the workers of a cluster under load, and has data for every query of the dashboard', async () => {
  const {
    cluster,
    secret,
    join: joinAs,
  } = await startSecure({ config: { 'rss.worker.flush.maxAge': '100ms' } });
  const [folder, port] = [temporaryFolder(), await freePort()];
  writeFileSync(join(folder, 'token'), `${secret.token('prometheus')}\n`);
  copyFileSync(join(MONITORING, 'alerts.yml'), join(folder, 'alerts.yml'));
  const settings = read('prometheus.yml')
    .replaceAll('master:9098', new URL(cluster.master.httpUrl).host)
    .replace('/run/shoal-token/prometheus', join(folder, 'token'))
    .replaceAll('15s', '1s');
  writeFileSync(join(folder, 'prometheus.yml'), settings);
  background(
    'prometheus',
    ['--config.file=prometheus.yml', '--storage.tsdb.path=data', `--web.listen-address=127.0.0.1:${port}`],
    { cwd: folder },
  );
  const query = async (
    expression: string,
  ): Promise<{ metric: Record<string, string>; value: [number, string] }[]> => {
    const response = await fetch(
      `http://127.0.0.1:${port}/api/v1/query?query=${encodeURIComponent(expression)}`,
    );
    return ((await response.json()) as { data: { result: [] } }).data.result;
  };

  const { panels } = JSON.parse(read('dashboard.json')) as { panels: { targets: { expr: string }[] }[] };
  const ofPanels = panels.flatMap(({ targets }) =>
    targets.map(({ expr }) => expr.replaceAll('$job', 'shoal').replaceAll('$__rate_interval', '1m')),
  );
  const ofAlerts = [...read('alerts.yml').matchAll(/shoal_\w+(\{.*?\})?/g)].map(([selector]) => selector);
  await underLoad(await joinAs('alice'), async () => {
    await expect.poll(() => query('up == 1')).toHaveLength(3);
    const { address } = await cluster.startWorker(2, { config: { 'worker.rack': 'r"1' } });
    await expect.poll(() => query('up{rack="r\\"1"} == 1'), { message: address }).toHaveLength(1);
    for (const expression of ['shoal_build_info', ...ofPanels, ...ofAlerts]) {
      const finite = async () =>
        (await query(expression)).filter(({ value }) => Number.isFinite(Number(value[1])));
      await expect.poll(finite, { message: expression }).not.toEqual([]);
    }
  });
  for (const daemon of [cluster.master, cluster.workers[0]!]) {
    const { body } = await httpGet(daemon, '/metrics');
    expect(await run('promtool', ['check', 'metrics'], { input: body })).toEqual({
      code: 0,
      stdout: '',
      stderr: '',
    });
  }

  expect(await query('ALERTS{alertstate="firing"}')).toEqual([]);
}, 180_000);
