import { join } from 'node:path';
import { expect, it } from 'vitest';
import { ROOT, run } from './command.ts';
import { hasLoopbackOnly, onLoopbackOnly } from './namespaces.ts';

/** Declares a system test file's tests where only loopback can be reached. Elsewhere, one test runs the file there. */
export function testsOnLoopbackOnly(file: string, declare: () => void): void {
  if (hasLoopbackOnly()) return declare();
  it('passes where only loopback can be reached', async ({ task }) => {
    const vitest = [
      join(ROOT, 'node_modules/vitest/vitest.mjs'),
      'run',
      '--config',
      'test/vitest.system.config.js',
    ];
    const [program, ...args] = onLoopbackOnly([process.execPath, ...vitest, file]);
    const { code, stdout, stderr } = await run(program!, args, { cwd: ROOT, timeoutMs: task.timeout - 1000 });
    expect(code, stdout + stderr).toBe(0);
  });
}
