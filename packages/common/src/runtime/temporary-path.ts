import { rmSync } from 'node:fs';
import { mkdtemp } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { explainingFailure } from './file-error.ts';

export interface TemporaryPath extends Disposable {
  readonly path: string;
}

/** Removes a file or directory on disposal, or when the process exits without reaching that. */
export function removeLater(path: string): TemporaryPath {
  const remove = (): void => {
    process.off('exit', remove);
    rmSync(path, { recursive: true, force: true });
  };
  process.on('exit', remove);
  return { path, [Symbol.dispose]: remove };
}

export async function scratchDirectory(job: string): Promise<TemporaryPath> {
  const what = `create a temporary directory in ${tmpdir()} (TMPDIR)`;
  return removeLater(await explainingFailure(what, () => mkdtemp(join(tmpdir(), `shoal-${job}-`))));
}
