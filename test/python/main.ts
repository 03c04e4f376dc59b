// `npm run test:python` and `npm run lint:python`.
import { spawnSync } from 'node:child_process';
import { ROOT } from '../support/cache.ts';
import { onLoopbackOnly } from '../support/namespaces.ts';
import { PACKAGE, python } from './environment.ts';

const [job, ...args] = process.argv.slice(2);
const interpreter = await python();

function run([program, ...rest]: string[], cwd: string): void {
  const { status, error } = spawnSync(program!, rest, { cwd, stdio: 'inherit' });
  if (error) throw error;
  if (status !== 0) process.exit(status ?? 1);
}

if (job === 'lint') {
  run([interpreter, '-m', 'ruff', 'check'], ROOT);
  run([interpreter, '-m', 'ruff', 'format', '--check'], ROOT);
  run([interpreter, '-m', 'mypy'], PACKAGE);
} else {
  run(onLoopbackOnly([interpreter, '-m', 'pytest', ...args]), PACKAGE);
}
