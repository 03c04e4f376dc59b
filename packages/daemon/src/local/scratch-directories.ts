import { type ChildProcessByStdio, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Writable } from 'node:stream';
import { messageOf, ShoalError } from '#common/errors';

/**
 * Temporary folders that are removed even after `kill -9`. A shell waits for the end of a pipe, which
 * comes only when this process and every child that inherited the `lifeline` are gone, so it never
 * races a daemon that is still writing.
 */
export class ScratchDirectories {
  /** One new folder in each parent. */
  readonly paths: readonly string[];
  readonly #janitor: ChildProcessByStdio<Writable, null, null>;

  private constructor(paths: readonly string[]) {
    this.paths = paths;
    const script = 'trap "" INT TERM HUP; read -r _; rm -rf -- "$@"';
    this.#janitor = spawn('/bin/sh', ['-c', script, 'shoal-janitor', ...paths], {
      stdio: ['pipe', 'ignore', 'ignore'],
      detached: true,
    });
  }

  static async create(parents: readonly string[]): Promise<ScratchDirectories> {
    const paths: string[] = [];
    try {
      // Synchronous, so that no signal handler can end the process before the janitor knows the paths.
      for (const parent of parents) paths.push(mkdtempSync(join(parent, 'shoal-')));
      const scratch = new ScratchDirectories(paths);
      await once(scratch.#janitor, 'spawn');
      return scratch;
    } catch (cause) {
      await removeAll(paths);
      throw new ShoalError('INVALID_CONFIG', `cannot make a temporary folder: ${messageOf(cause)}`, {
        cause,
      });
    }
  }

  get lifeline(): Writable {
    return this.#janitor.stdin;
  }

  async remove(): Promise<void> {
    try {
      await removeAll(this.paths);
    } finally {
      this.#janitor.stdin.destroy();
    }
  }
}

async function removeAll(paths: readonly string[]): Promise<void> {
  await Promise.all(paths.map((path) => rm(path, { recursive: true, force: true })));
}
