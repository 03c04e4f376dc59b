import { expect, it } from 'vitest';
import { FAULTS } from '../chaos/faults.ts';
import { ROOT, run } from '../support/command.ts';

it('npm run chaos gets through every kind of fault once', async () => {
  // Naming the kinds makes one that this machine cannot cause an error.
  const kinds = FAULTS.map(({ name }) => name);
  const flags = ['--seed', '1', '--faults', String(kinds.length), '--kinds', ...kinds];
  const { code, stdout, stderr } = await run('npm', ['run', '--silent', 'chaos', '--', ...flags], {
    cwd: ROOT,
    timeoutMs: 500_000,
  });
  console.log(stdout);
  expect(code, stderr).toBe(0);
  for (const kind of kinds) expect(stdout).toMatch(new RegExp(`^${kind} +1 `, 'm'));
});
