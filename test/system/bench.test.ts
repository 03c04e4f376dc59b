import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import type { Report } from '../../packages/cli/src/bench/report.ts';
import { startJob } from '../jobs/job.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';

const TINY = ['bench', '--size', '8m', '--rounds', '2'];

describe('shoal bench', () => {
  it('reports ratios to the C baseline and peaks of memory, and leaves no file', async () => {
    const cwd = temporaryFolder();
    const { code, stdout, stderr } = await startJob('bin/shoal', [...TINY, '--json'], {
      cwd,
      env: { TMPDIR: cwd },
    }).ended;
    expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
    const report = JSON.parse(stdout) as Report;
    expect(report.rounds).toHaveLength(2);
    expect(report.push.ratio).toBeGreaterThan(0);
    expect(report.fetch.ratio).toBeGreaterThan(0);
    for (const { peakBytes } of Object.values(report.memory)) expect(peakBytes).toBeGreaterThan(20 * 2 ** 20);
    expect(readdirSync(cwd)).toEqual([]);
  });

  it('prints rates without ratios when there is no compiler', async () => {
    const cwd = temporaryFolder();
    const { code, stdout, stderr } = await startJob('bin/shoal', TINY, { cwd, env: { CC: join(cwd, 'cc') } })
      .ended;
    expect(stderr).toMatch(/^shoal: warning: there is no C compiler .* without ratios\n$/);
    expect(stdout).toMatch(/^push +\d+ MiB\/s +- +- +0\.50 +-$/m);
    expect(code).toBe(0);
  });
});
