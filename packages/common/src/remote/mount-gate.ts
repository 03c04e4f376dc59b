import { abortable, checkAborted, ignore } from '../runtime/waiting.ts';
import { StoreFault } from './requests.ts';

const MOST_WAITING = 4096;

/**
 * Bounds the calls that are inside a file system. A call to a hung mount never returns, and holds one of libuv's
 * threads, which the local disks need too.
 */
export class MountGate {
  #free: number;
  readonly #waiting = new Set<() => void>();

  constructor(width: number) {
    this.#free = width;
  }

  /** A step makes one system call at a time. On abort, it is dropped if it still waits, and otherwise goes on unheard. */
  async run<T>(step: () => Promise<T>, signal: AbortSignal): Promise<T> {
    checkAborted(signal);
    if (this.#waiting.size >= MOST_WAITING) throw new StoreFault(`${MOST_WAITING} calls wait for it already`);
    const { result, start } = this.#enqueue(step);
    try {
      return await abortable(result, signal);
    } finally {
      this.#waiting.delete(start);
    }
  }

  /** Closes something that a step opened. It is never dropped, since that would leak a descriptor. */
  release(close: () => Promise<unknown>): Promise<void> {
    return this.#enqueue(close).result.then(ignore, ignore);
  }

  #enqueue<T>(step: () => Promise<T>): { result: Promise<T>; start: () => void } {
    let start = ignore;
    const result = new Promise<void>((resolve) => (start = resolve)).then(step).finally(() => {
      this.#free++;
      this.#admit();
    });
    this.#waiting.add(start);
    this.#admit();
    return { result, start };
  }

  #admit(): void {
    const [start] = this.#waiting;
    if (!start || this.#free === 0) return;
    this.#waiting.delete(start);
    this.#free--;
    start();
  }
}
