import { hasCode, messageOf, ShoalError } from '#common/errors';
import { readMarker, request } from '#common/remote/calls';
import { markerKey, objectKey, parseObjectKey } from '#common/remote/object-names';
import type { ObjectStore } from '#common/remote/object-store';
import type { Clock } from '#common/runtime/clock';
import type { Random } from '#common/runtime/random';
import { abortable } from '#common/runtime/waiting';
import type { Log } from '../events.ts';
import type { Catalog } from '../state/catalog.ts';
import type { ShuffleState } from '../state/entities.ts';
import type { Journal } from '../store/journal.ts';
import type { TierHealth } from './tier-health.ts';

const SWEEP_MS = 600_000;
const MARKER_MS = 60_000;
const RETRY_MS = 2000;
/** An upload that was given up has ended on its worker by then, as a rule. The next sweep takes any other. */
const SETTLE_MS = 5000;
const REQUEST_MS = 120_000;
/** Beyond this many, objects to remove are left to a sweep. */
const MAX_QUEUED = 100_000;

interface SweeperParts {
  readonly remote: ObjectStore;
  readonly catalog: Catalog;
  readonly journal: Journal;
  readonly tier: TierHealth;
  readonly clock: Clock;
  readonly random: Random;
  readonly log: Log;
}

/** Keeps the cluster's folder in the object store: its marker is there, and nothing that no shuffle has. */
export class Sweeper {
  /** These objects are being written, and may yet be recorded. */
  readonly expected = new Set<string>();
  readonly #parts: SweeperParts;
  readonly #stopped = new AbortController();
  #queued: string[] = [];
  #markerAt = 0;
  #sweepAt = 0;
  #retryAt = 0;
  #busy = false;
  #sweepProblem: string | undefined;

  constructor(parts: SweeperParts) {
    this.#parts = parts;
  }

  deleted({ shape, objects }: ShuffleState): void {
    if (this.#queued.length + objects.size > MAX_QUEUED) return this.sweepSoon();
    for (const name of objects) this.#queued.push(objectKey(shape.id, name));
  }

  sweepSoon(): void {
    this.#sweepAt = Math.min(this.#sweepAt, this.#parts.clock.now() + SETTLE_MS);
  }

  tick(): void {
    if (this.#busy || this.#parts.clock.now() < this.#retryAt) return;
    this.#busy = true;
    void this.#work().finally(() => (this.#busy = false));
  }

  stop(): void {
    this.#stopped.abort(new ShoalError('CLOSED', 'the master is stopping'));
  }

  async #work(): Promise<void> {
    const { clock, log, remote } = this.#parts;
    try {
      if (clock.now() >= this.#markerAt && !(await this.#checkMarker())) return;
      if (this.#queued.length > 0) await this.#remove(this.#queued.splice(0));
      if (clock.now() >= this.#sweepAt) await this.#sweep();
    } catch (error) {
      if (this.#stopped.signal.aborted) return;
      if (this.#sweepProblem === undefined)
        log.warn({}, `cannot clean up ${remote.name} yet: ${messageOf(error)}`);
      this.#sweepProblem = messageOf(error);
      this.#markerAt = this.#sweepAt = this.#retryAt = clock.now() + SETTLE_MS;
    }
  }

  /** While objects are recorded, a store without the marker is not the one that has them, and must not pass for it. */
  async #checkMarker(): Promise<boolean> {
    const { remote, catalog, clock, random, tier } = this.#parts;
    const state = catalog.state.id;
    const isUnused = (): boolean =>
      this.expected.size === 0 && ![...catalog.shuffles.values()].some(({ objects }) => objects.size > 0);
    try {
      if (isUnused()) await this.#request((signal) => remote.makeFolder(state, signal));
      const found = await readMarker(remote, state, clock, this.#stopped.signal).catch(
        async (error: unknown) => {
          if (!hasCode(error, 'NOT_FOUND') || !isUnused()) throw error;
          const marker = random.hex(16);
          await this.#request((signal) => remote.put(markerKey(state), Buffer.from(marker), signal));
          return marker;
        },
      );
      if (isUnused()) catalog.setMarker(found);
      if (found !== catalog.state.marker)
        throw new Error(`${remote.name} is not the store that has this cluster's objects`);
    } catch (error) {
      if (!this.#stopped.signal.aborted) tier.note('marker', messageOf(error));
      this.#retryAt = clock.now() + RETRY_MS;
      return false;
    }
    tier.note('marker');
    this.#markerAt = clock.now() + MARKER_MS;
    return true;
  }

  async #sweep(): Promise<void> {
    const { remote, catalog, clock, log } = this.#parts;
    this.#sweepAt = clock.now() + SWEEP_MS;
    let count = 0;
    for await (const keys of this.#pages((signal) => remote.list(catalog.state.id, signal))) {
      const orphans = keys.filter((key) => this.#isOrphan(key));
      if (orphans.length > 0) await this.#remove(orphans);
      count += orphans.length;
    }
    for await (const uploads of this.#pages((signal) => remote.listUnfinished(catalog.state.id, signal))) {
      for (const upload of uploads.filter(({ key }) => this.#isOrphan(key))) {
        await this.#request(upload.abort.bind(upload));
        count++;
      }
    }
    this.#sweepProblem = undefined;
    if (count > 0) log.info({}, `removed ${count} orphans and unfinished uploads from ${remote.name}`);
  }

  /** An object with a later stamp is a later leader's, of which this one knows nothing. */
  #isOrphan(key: string): boolean {
    const { catalog } = this.#parts;
    const object = parseObjectKey(key);
    if (!object || !catalog.hasIssued(object.stamp) || this.expected.has(object.name)) return false;
    return !catalog.shuffles.get(object.shuffle)?.objects.has(object.name);
  }

  async #remove(keys: readonly string[]): Promise<void> {
    const { remote, journal } = this.#parts;
    // Until a deletion is stored, the next master may bring the shuffle back.
    await abortable(journal.stored(), this.#stopped.signal);
    await this.#request((signal) => remote.remove(keys, signal));
  }

  /** Each page has a deadline of its own. */
  async *#pages<T>(list: (signal: AbortSignal) => AsyncIterable<T>): AsyncGenerator<T, void> {
    const listing = new AbortController();
    const pages = list(listing.signal)[Symbol.asyncIterator]();
    try {
      for (let step; !(step = await this.#request(() => pages.next())).done;) yield step.value;
    } finally {
      listing.abort(new ShoalError('CLOSED', 'the sweep is over'));
    }
  }

  #request<T>(send: (signal: AbortSignal) => Promise<T>): Promise<T> {
    return request(this.#parts.clock, REQUEST_MS, this.#stopped.signal, send);
  }
}
