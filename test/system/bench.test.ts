import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import type { Report } from '#bench/runner/result';
import { startJob } from '../jobs/job.ts';
import { startSecure } from '../security/fixture.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';

const TINY = ['bench', '--quick', '--size', '4m', '--rounds', '1'];

test('the quick suite measures everything, draws its charts, and leaves no other file', async () => {
  const cwd = temporaryFolder();
  const { code, stdout, stderr } = await startJob('bin/shoal', [...TINY, '--out', 'out'], {
    cwd,
    env: { TMPDIR: cwd },
  }).ended;
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  expect(stdout).toMatch(/^Push +[\d,.]+ MiB\/s +[\d,.]+ \(C\) +[\d.]+ /m);
  expect(readdirSync(cwd, { recursive: true }).sort()).toEqual([
    'out',
    ...['latency.svg', 'ratios.svg', 'report.json', 'tuples.svg'].map((name) => `out/${name}`),
  ]);
  const { results, matrix } = JSON.parse(readFileSync(join(cwd, 'out', 'report.json'), 'utf8')) as Report;
  expect(results.filter(({ value, against, ratio }) => !value || (against && !ratio))).toEqual([]);
  expect(matrix.filter((cell) => cell.tuplesPerSecond > 0 && cell.medianLatencyMs > 0)).toHaveLength(
    7 * 2 * 5,
  );
  for (const name of ['ratios', 'tuples'])
    expect(readFileSync(join(cwd, 'out', `${name}.svg`), 'utf8')).not.toMatch(/NaN|undefined/);
});

test("it measures a user's own cluster, leaves nothing there, and flags a regression", async () => {
  const { command, cluster } = await startSecure();
  const args = [...TINY, '--only', 'small', '--json'];
  const earlier = JSON.parse((await command(args)).stdout) as Report;
  const file = join(cluster.directory, 'earlier.json');
  const results = earlier.results.map((result) => ({
    ...result,
    ratio: { median: 1000, min: 1000, max: 1000 },
  }));
  writeFileSync(file, JSON.stringify({ ...earlier, results }));
  expect(await command([...args, '--compare', file])).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/worse than in .*: small-records\n$/),
  });
  expect((await command(['bench', '--compare', file])).stderr).toContain('another --size');
  expect((await command(['bench', '--only', 'memory'])).stderr).toContain('starts its own daemons');
  expect((await command(['overview'])).stdout).toContain('0 applications');
});

test('it prints rates without ratios when there is no compiler', async () => {
  const cwd = temporaryFolder();
  const { code, stdout, stderr } = await startJob('bin/shoal', [...TINY, '--only', 'speed'], {
    cwd,
    env: { CC: join(cwd, 'cc') },
  }).ended;
  expect(stderr).toMatch(/^shoal: warning: there is no C compiler .* without ratios\n$/);
  expect(stdout).toMatch(/^Push +[\d,.]+ MiB\/s +- +- +- +>=0\.9 +- /m);
  expect(code).toBe(0);
});
