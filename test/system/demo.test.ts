import { readdirSync } from 'node:fs';
import { expect, it } from 'vitest';
import { startJob } from '../jobs/job.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';

it('npm start sorts generated lines, checks them, prints the rate and leaves no file', async () => {
  const cwd = temporaryFolder();
  const { code, stdout } = await startJob('scripts/start.cjs', [], { cwd, env: { TMPDIR: cwd } }).ended;
  expect(stdout).toMatch(/^Sorted 1,000,000 lines .* MiB\/s\.\nChecked: .*\n$/);
  expect(code).toBe(0);
  expect(readdirSync(cwd)).toEqual([]);
});
