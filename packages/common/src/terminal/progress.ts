import cliProgress from 'cli-progress';

/** A bar on standard error that clears itself. It prints nothing unless that is a terminal. */
export class Progress implements Disposable {
  readonly #bar = new cliProgress.SingleBar({
    format: '{stage} [{bar}] {percentage}%',
    barsize: 30,
    stream: process.stderr,
    clearOnComplete: true,
    // Leaves the terminal's modes alone, so nothing needs restoring if the process is killed.
    linewrap: true,
    gracefulExit: false,
  });

  begin(stage: string, total: number): void {
    this.#bar.stop();
    this.#bar.start(Math.max(total, 1), 0, { stage });
  }

  advance(amount: number): void {
    this.#bar.increment(amount);
  }

  [Symbol.dispose](): void {
    this.#bar.stop();
  }
}
