import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rename, rm } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
const CACHE = resolve(process.env.SHOAL_TEST_CACHE ?? join(ROOT, '.cache'));

/** A folder that `fill` makes once. It appears whole or not at all, even if two processes race. */
export async function cached(name: string, fill: (folder: string) => Promise<unknown>): Promise<string> {
  const folder = join(CACHE, name);
  if (existsSync(folder)) return folder;
  await mkdir(CACHE, { recursive: true });
  const draft = await mkdtemp(`${folder}.draft-`);
  try {
    await fill(draft);
    await rename(draft, folder);
  } catch (error) {
    if (!existsSync(folder)) throw error;
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
  return folder;
}

/** Names a cached folder after what it is made from. */
export function digest(...inputs: string[]): string {
  return createHash('sha256').update(JSON.stringify(inputs)).digest('hex').slice(0, 12);
}

/** Runs a program to its end. A failure carries standard output too, which is where Maven explains itself. */
export function runTool(program: string, args: readonly string[], cwd?: string): Promise<void> {
  return new Promise((done, fail) => {
    execFile(program, args, { cwd, maxBuffer: 64 << 20 }, (error, stdout) => {
      if (error) fail(new Error(`${error.message}\n${stdout.slice(-4000)}`));
      else done();
    });
  });
}
