import { execFileSync } from 'node:child_process';
import { appendFileSync, readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { seededBytes } from '#client/jobs/random-bytes';
import { readMetric } from '#bench/rig/read-metric';
import { startJob } from '../jobs/job.ts';
import { startCluster } from '../support/cluster.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';

const MIB = 2 ** 20;

const CASES: Record<string, () => (Buffer | string)[]> = {
  'random bytes': () => [seededBytes(1)(64 * MIB), seededBytes(2)(1000)],
  'millions of short, repeated lines': () => [
    seededBytes(3)(32 * MIB).map((byte) => 8 + (byte % 6)) as Buffer,
  ],
  'lines that share more than the sampled prefix': () => {
    const random = seededBytes(4);
    const lines = Array.from(
      { length: 100_000 },
      () => `${'p'.repeat(1000)}${random(3).toString('hex')}\r\n`,
    );
    return [lines.join('')];
  },
  'a line of 256 MiB among other long ones': () => [
    Buffer.alloc(256 * MIB, 'm'),
    `z\n${'m'.repeat(40 * MIB)}n\nm\n${'m'.repeat(40 * MIB)}\n`,
  ],
};

describe('shoal sort writes what GNU sort writes', () => {
  it.each(Object.entries(CASES))('for %s', async (_, generate) => {
    const cwd = temporaryFolder();
    const inputs = generate().map((content, index) => {
      appendFileSync(join(cwd, `in${index}`), content);
      return `in${index}`;
    });
    const outcome = await startJob('bin/shoal', ['sort', ...inputs, '-o', 'actual'], { cwd }).ended;
    expect(outcome).toMatchObject({ code: 0, stderr: '' });
    expectSameAsGnuSort(cwd, inputs);
  });
});

describe('shoal sort on a shared cluster', () => {
  it('runs its maps again when the only copy is lost while it sorts', async () => {
    const cluster = await startCluster({ workers: 1, config: { 'rss.worker.timeout': '3s' } });
    const cwd = temporaryFolder();
    appendFileSync(join(cwd, 'in'), seededBytes(1)(96 * MIB));
    const options = ['--master', cluster.address, '--tasks', '1', '--set', 'rss.push.data.replicate=false'];
    const job = startJob('bin/shoal', ['sort', 'in', '-o', 'actual', ...options], { cwd });

    const isSorting = (name: string): boolean => name.startsWith('.') && statSync(join(cwd, name)).size > 0;
    await expect.poll(() => readdirSync(cwd).some(isSorting), { interval: 10 }).toBe(true);
    await cluster.workers[0]!.kill();
    const second = await cluster.startWorker();

    expect(await job.ended).toMatchObject({ code: 0, stderr: '' });
    expect(await readMetric(second, 'shoal_worker_pushed_bytes_total')).toBeGreaterThan(90 * MIB);
    expectSameAsGnuSort(cwd, ['in']);
  });
});

function expectSameAsGnuSort(cwd: string, inputs: string[]): void {
  execFileSync('sort', [...inputs, '-o', 'expected'], { cwd, env: { ...process.env, LC_ALL: 'C' } });
  expect(() => execFileSync('cmp', ['expected', 'actual'], { cwd })).not.toThrow();
}
