import type { Daemon } from '#common/daemon';
import { ShoalError } from '#common/errors';

/**
 * Hears how the process should stop. A worker stops at once on SIGINT, secures its data on SIGTERM, and leaves for good on
 * SIGUSR2. No repeat cuts the flush short: under npm, one Ctrl-C arrives twice.
 */
export class StopSignals {
  readonly #requested = new AbortController();
  readonly #hurried = new AbortController();
  #forGood = false;
  #daemon: Daemon | undefined;

  constructor() {
    const on = (name: NodeJS.Signals, effect?: () => void): unknown =>
      process.on(name, () => {
        effect?.();
        this.#requested.abort(new ShoalError('ABORTED', `stopped by ${name}`));
      });
    on('SIGTERM');
    on('SIGINT', () => this.#hurried.abort());
    on('SIGUSR2', () => {
      this.#forGood = true;
      if (this.#daemon) void this.handOver(this.#daemon);
    });
  }

  get requested(): AbortSignal {
    return this.#requested.signal;
  }

  /** Resolves when the daemon should flush and exit. */
  async handOver(daemon: Daemon): Promise<void> {
    const { signal } = this.#hurried;
    this.#daemon = daemon;
    if (!signal.aborted) await daemon.handOver?.(this.#forGood ? 'FOR_GOOD' : 'STOPPING', signal);
  }
}
