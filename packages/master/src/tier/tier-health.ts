import type { Problem } from '#common/protocol/messages';
import type { Log } from '../events.ts';
import type { KnownWorker } from '../workers/known-worker.ts';

interface HealthParts {
  /** It is undefined with the tier off. */
  readonly name: string | undefined;
  /** Every master of the group can read a record of an object. */
  readonly mayRecord: () => boolean;
  readonly log: Log;
}

/** Knows whether the tier is on, and whether data can be expected to get into it. */
export class TierHealth {
  readonly #parts: HealthParts;
  #isMarked = false;
  readonly #problems = new Map<'marker' | 'upload', string>();

  constructor(parts: HealthParts) {
    this.#parts = parts;
  }

  get name(): string | undefined {
    return this.#parts.name;
  }

  get on(): boolean {
    return this.name !== undefined;
  }

  /** The marker is in place, and the last upload did not fail. */
  get working(): boolean {
    return this.#isMarked && this.problem === undefined;
  }

  get problem(): string | undefined {
    if (this.on && !this.#parts.mayRecord()) return 'a master of the group is away, or of an older release';
    return this.#problems.get('marker') ?? this.#problems.get('upload');
  }

  /** Says whether to try an upload from this worker, which is also how a failure is found to be over. */
  takesFrom(worker: KnownWorker): boolean {
    return this.on && this.#parts.mayRecord() && (worker.tier?.ready ?? false);
  }

  /** With no problem, that use of the store has succeeded. */
  note(use: 'marker' | 'upload', problem?: string): void {
    const { log, name } = this.#parts;
    const wasFailing = this.#problems.size > 0;
    if (use === 'marker') this.#isMarked = problem === undefined;
    if (problem === undefined) this.#problems.delete(use);
    else this.#problems.set(use, problem);
    if (problem !== undefined && !wasFailing) log.warn({}, `cannot use the object store: ${problem}`);
    if (wasFailing && this.#problems.size === 0) log.info({}, `${name} works again`);
  }

  problems(workers: readonly KnownWorker[]): Problem[] {
    const warning = (message: string, worker = ''): Problem => ({
      severity: 'warning',
      message,
      worker,
      shuffle: '',
    });
    if (this.problem !== undefined) return [warning(`No data can move to the object store: ${this.problem}`)];
    return workers.flatMap(({ id, name, tier, session, hasReported }) => {
      if (!session || !hasReported || (tier ? this.on && !tier.problem : !this.on)) return [];
      const unset = `rss.storage.remote is set on ${this.on ? 'the master' : 'it'} alone`;
      return warning(
        `Worker ${name} cannot use the object store: ${tier && this.on ? tier.problem : unset}`,
        id,
      );
    });
  }
}
