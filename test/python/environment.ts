import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT, runTool } from '../support/cache.ts';

export const PACKAGE = join(ROOT, 'python');

/**
 * Gives the interpreter of python/.venv, which has the package, both engines and the tools. SHOAL_PYTHON names another,
 * in which they are installed already.
 */
export async function python(): Promise<string> {
  if (process.env.SHOAL_PYTHON) return process.env.SHOAL_PYTHON;
  const folder = join(PACKAGE, '.venv');
  const interpreter = join(folder, 'bin', 'python');
  if (!existsSync(interpreter)) {
    await runTool('python3', ['-m', 'venv', folder]);
    await runTool(interpreter, ['-m', 'pip', 'install', 'pip>=25.1']);
  }
  // This compiles the messages again too, in case a .proto file has changed.
  const wanted = ['--editable', '.[dask,ray]', '--group', 'test', '--group', 'lint'];
  await runTool(interpreter, ['-m', 'pip', 'install', ...wanted], PACKAGE);
  return interpreter;
}
