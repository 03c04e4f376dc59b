import { type ChildProcessByStdio, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Writable } from 'node:stream';
import { hasCode } from '#common/errors';

/** A small file system of its own, which needs root. It is unmounted however this process ends. */
export class Tmpfs {
  readonly path = mkdtempSync(join(tmpdir(), 'shoal-tmpfs-'));
  readonly #ballast = join(this.path, 'ballast');
  readonly #janitor: ChildProcessByStdio<Writable, null, null>;

  constructor(sizeMiB: number) {
    const script = 'trap "" INT TERM HUP; read -r _; while umount --lazy "$1"; do :; done; rmdir "$1"';
    this.#janitor = spawn('/bin/sh', ['-c', script, 'shoal-janitor', this.path], {
      stdio: ['pipe', 'ignore', 'ignore'],
      detached: true,
    });
    try {
      execFileSync('mount', ['-t', 'tmpfs', '-o', `size=${sizeMiB}m`, 'shoal', this.path]);
    } catch (error) {
      this.#janitor.stdin.destroy();
      throw error;
    }
  }

  /** Takes every free block, as another program on the same disk might. */
  fill(): void {
    const megabyte = Buffer.alloc(2 ** 20);
    try {
      for (;;) appendFileSync(this.#ballast, megabyte);
    } catch (error) {
      if (!hasCode(error, 'ENOSPC')) throw error;
    }
  }

  /** Undoes `fill`. */
  free(): void {
    rmSync(this.#ballast);
  }

  /** Remounts a second mount on top: Linux refuses to remount the first while a worker has its lock file open. */
  makeReadOnly(): void {
    execFileSync('mount', ['--bind', this.path, this.path]);
    execFileSync('mount', ['-o', 'remount,bind,ro', this.path]);
  }

  /** Undoes `makeReadOnly`. */
  makeWritable(): void {
    execFileSync('mount', ['-o', 'remount,bind,rw', this.path]);
  }

  async remove(): Promise<void> {
    const done = once(this.#janitor, 'exit');
    this.#janitor.stdin.destroy();
    await done;
  }
}
