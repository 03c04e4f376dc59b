import { dirname } from 'node:path';
import { Worker } from 'node:worker_threads';
import { messageOf } from '#common/errors';
import { deferred, type Deferred } from '#common/runtime/waiting';
import type { Extent } from './disk.ts';

/** Fewer cost little in the thread pool. */
const LEAST_EXTENTS = 8;
const MAX_JOBS = 4;
const IDLE_MS = 60_000;

export interface ScatterJob {
  readonly path: string;
  readonly memory: SharedArrayBuffer;
  /** Triples of a position in the file, an offset in `memory` and a length. */
  readonly pieces: Float64Array;
}

export interface ScatterOutcome {
  readonly failure: { readonly message: string; readonly code: string | undefined } | undefined;
  /** The process read nothing from a device meanwhile. Reads that do are better made side by side. */
  readonly cached: boolean;
}

/**
 * Reads many small extents in one trip to a thread of its own. In Node's pool each is a trip, which costs several
 * times as much as a cached read. A read waits only behind others of its folder, so a hung disk holds up no other.
 */
export class ScatterReader {
  readonly #warn: (message: string) => void;
  readonly #jobs: { readonly folder: string; readonly done: Deferred<boolean> }[] = [];
  #thread: { readonly worker: Worker; readonly idle: NodeJS.Timeout } | undefined;
  #cached = false;
  #restartAt = 0;

  constructor(warn: (message: string) => void) {
    this.#warn = warn;
  }

  /** Gives false if it is busy, has no thread, or the extents do not suit it. The caller then reads them itself. */
  tryRead(path: string, extents: readonly Extent[]): Promise<boolean> {
    const folder = dirname(path);
    const job = extents.length >= LEAST_EXTENTS && this.#hasRoom(folder) && jobOf(path, extents);
    if (!job) return Promise.resolve(false);
    const done = deferred<boolean>();
    this.#jobs.push({ folder, done });
    try {
      const { worker, idle } = (this.#thread ??= this.#start());
      idle.refresh();
      worker.ref();
      worker.postMessage(job);
    } catch (error) {
      this.#threadFailed(error);
    }
    return done.promise;
  }

  #hasRoom(folder: string): boolean {
    const [first] = this.#jobs;
    if (!first) return performance.now() >= this.#restartAt;
    return this.#cached && first.folder === folder && this.#jobs.length < MAX_JOBS;
  }

  #start(): { worker: Worker; idle: NodeJS.Timeout } {
    const worker = new Worker(new URL('./scatter-thread.js', import.meta.url), { execArgv: [] })
      .on('message', ({ failure, cached }: ScatterOutcome) => {
        this.#cached = cached;
        const job = this.#jobs.shift();
        if (failure) job?.done.reject(Object.assign(new Error(failure.message), { code: failure.code }));
        else job?.done.resolve(true);
        if (this.#jobs.length === 0) worker.unref();
      })
      .on('error', this.#threadFailed.bind(this));
    const idle = setTimeout(() => {
      if (this.#jobs.length > 0) return void idle.refresh();
      this.#thread = undefined;
      void worker.terminate();
    }, IDLE_MS).unref();
    return { worker, idle };
  }

  #threadFailed(error: unknown): void {
    this.#warn(
      `the thread for scattered reads has failed, so they are slower for a minute: ${messageOf(error)}`,
    );
    clearTimeout(this.#thread?.idle);
    this.#thread = undefined;
    this.#restartAt = performance.now() + IDLE_MS;
    for (const { done } of this.#jobs.splice(0)) done.resolve(false);
  }
}

/** Gives undefined unless all the targets lie in one shared buffer. */
function jobOf(path: string, extents: readonly Extent[]): ScatterJob | undefined {
  const memory = extents[0]?.targets[0]?.buffer;
  if (!(memory instanceof SharedArrayBuffer)) return undefined;
  const pieces: number[] = [];
  for (const { position, targets } of extents) {
    let at = position;
    for (const { buffer, byteOffset, length } of targets) {
      if (buffer !== memory) return undefined;
      pieces.push(at, byteOffset, length);
      at += length;
    }
  }
  return { path, memory, pieces: Float64Array.from(pieces) };
}
