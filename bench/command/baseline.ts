import { execFile } from 'node:child_process';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { hasCode, messageOf, ShoalError } from '#common/errors';
import { EXECUTABLE } from '#common/installation';
import { MIB } from '#common/protocol/limits';
import { printWarnings } from '#common/terminal/plain-text';

const SOURCE = join(dirname(EXECUTABLE), '..', 'bench', 'baseline.c');
const run = promisify(execFile);

/** The rates are in MiB a second. */
type Rates = Record<'push' | 'fetch', number>;

export type Baseline = (sizeBytes: number) => Promise<Rates>;

/** Builds the C baseline in `directory`, or warns and gives undefined when no compiler can. */
export async function compileBaseline(directory: string, signal: AbortSignal): Promise<Baseline | undefined> {
  const program = join(directory, 'baseline');
  const chosen = process.env.CC?.trim();
  const compilers = chosen ? [chosen] : ['cc', 'gcc', 'clang'];
  let problem = `there is no C compiler (tried ${compilers.join(', ')})`;
  for (const compiler of compilers) {
    const [command = compiler, ...flags] = compiler.split(/\s+/);
    try {
      await run(command, [...flags, '-O2', '-o', program, SOURCE], { signal });
      return (sizeBytes) => runBaseline(program, sizeBytes, signal);
    } catch (error) {
      signal.throwIfAborted();
      if (!hasCode(error, 'ENOENT'))
        problem = `${compiler} cannot build the baseline (${complaintOf(error)})`;
    }
  }
  printWarnings([`${problem}, so the rates come without ratios`]);
  return undefined;
}

async function runBaseline(program: string, sizeBytes: number, signal: AbortSignal): Promise<Rates> {
  const { stdout } = await run(program, [`${program}.data`, String(sizeBytes)], { signal }).catch(
    (cause: unknown) => {
      throw new ShoalError('INTERNAL', `the baseline ${program} failed: ${complaintOf(cause)}`, { cause });
    },
  );
  const result = JSON.parse(stdout) as { bytes: number; pushSeconds: number; fetchSeconds: number };
  return { push: result.bytes / MIB / result.pushSeconds, fetch: result.bytes / MIB / result.fetchSeconds };
}

/** The first line that a failed program wrote. */
function complaintOf(error: unknown): string {
  const { stderr } = error as { stderr?: string };
  return (stderr?.trim() ? stderr : messageOf(error)).trim().replace(/\n.*/s, '');
}
