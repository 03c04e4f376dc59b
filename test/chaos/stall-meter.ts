/** Times the jobs' waits for Shoal: each call to the SDK, and each wait for a read's next batch. */
export class StallMeter {
  readonly #waiting = new Set<{ readonly what: string; readonly since: number }>();
  #longestMs = 0;

  /** Gives the function to call when the wait is over. */
  begin(what: string): () => void {
    const wait = { what, since: performance.now() };
    this.#waiting.add(wait);
    return () => {
      if (this.#waiting.delete(wait))
        this.#longestMs = Math.max(this.#longestMs, performance.now() - wait.since);
    };
  }

  time<T>(what: string, call: Promise<T>): Promise<T> {
    return call.finally(this.begin(what));
  }

  /** The longest wait that has ended since the last call. */
  takeLongestMs(): number {
    const longestMs = this.#longestMs;
    this.#longestMs = 0;
    return longestMs;
  }

  /** What has been waiting for longer than this. */
  overdue(limitMs: number): string | undefined {
    return [...this.#waiting].find(({ since }) => performance.now() - since > limitMs)?.what;
  }
}
