import type { Endpoint } from '#common/protocol/messages';
import type { Clock } from '#common/runtime/clock';

/** The same for all threads of a worker, which fail together. */
function runOf(incarnation: string): string {
  return incarnation.split('.')[0]!;
}

/** Workers that have failed this client lately. A worker that restarts is given a fresh chance. */
export class AvoidList {
  readonly #clock: Clock;
  readonly #durationMs: number;
  readonly #failures = new Map<string, { readonly incarnation: string; readonly at: number }>();

  constructor(clock: Clock, durationMs: number) {
    this.#clock = clock;
    this.#durationMs = durationMs;
  }

  add({ worker, incarnation }: Endpoint): void {
    this.#expire();
    this.#failures.set(worker, { incarnation: runOf(incarnation), at: this.#clock.now() });
  }

  /** It has served this client since. */
  forgive({ worker }: Endpoint): void {
    this.#failures.delete(worker);
  }

  /** When it failed, if it is still avoided. */
  since({ worker, incarnation }: Endpoint): number | undefined {
    if (this.#failures.size === 0) return undefined;
    this.#expire();
    const failure = this.#failures.get(worker);
    return failure?.incarnation === runOf(incarnation) ? failure.at : undefined;
  }

  /** Gives the ids of the avoided workers, except those that the layout shows to have restarted. */
  workers(layout: { endpoints(): readonly Endpoint[] }): string[] {
    this.#expire();
    if (this.#failures.size === 0) return [];
    const restarted = new Set(
      layout
        .endpoints()
        .filter((one) => this.since(one) === undefined)
        .map(({ worker }) => worker),
    );
    return [...this.#failures.keys()].filter((worker) => !restarted.has(worker));
  }

  #expire(): void {
    const oldest = this.#clock.now() - this.#durationMs;
    for (const [worker, { at }] of this.#failures) if (at <= oldest) this.#failures.delete(worker);
  }
}
