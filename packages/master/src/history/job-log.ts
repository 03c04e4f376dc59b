import type { JobRecord, JobSummary, ShuffleSummary } from '#common/protocol/messages';
import type { ApplicationState } from '../state/entities.ts';
import { causeOf } from './cause.ts';
import { addFigures, noFigures } from './figures.ts';
import { clip, type ShuffleLog } from './shuffle-log.ts';

/** A job keeps this many of its shuffles one by one, and of the others only the sums. */
export const SHUFFLES_KEPT = 200;

export type Ending = 'finished' | 'expired' | 'removed';

/** Follows one application, and makes its record. */
export class JobLog {
  readonly application: ApplicationState;
  /** These shuffles exist, or may still get their last figures. The key is the id. */
  readonly open = new Map<string, ShuffleLog>();
  #startedMs: number;
  #seenMs = 0;
  #end: { state: Ending; atMs: number } | undefined;
  #closed: ShuffleSummary[] = [];
  #otherShuffles = 0;
  readonly #otherFigures = noFigures();

  constructor(application: ApplicationState, nowMs: number) {
    this.application = application;
    this.#startedMs = nowMs;
  }

  get endedMs(): number | undefined {
    return this.#end?.atMs;
  }

  get ended(): boolean {
    return this.#end !== undefined;
  }

  /** How many of its shuffles are held for the history alone. */
  get held(): number {
    return this.#closed.length;
  }

  /** Notes a sign of life. It gives true once a minute, when that alone is worth storing. */
  seen(nowMs: number): boolean {
    const isNews = Math.floor(nowMs / 60_000) > Math.floor(this.#seenMs / 60_000);
    this.#seenMs = nowMs;
    return isNews;
  }

  /** A job that just goes away has ended at its last sign of life, and not when its lease runs out. */
  end(state: Ending, nowMs: number): void {
    const lastMs = this.#all().reduce(
      (latest, { writtenMs, endedMs }) => Math.max(latest, writtenMs, endedMs),
      Math.max(this.#startedMs, this.#seenMs),
    );
    this.#end = { state, atMs: state === 'expired' ? lastMs : nowMs };
  }

  shuffleRefused(): void {
    this.#otherFigures.quotaRefusals++;
  }

  close({ summary }: ShuffleLog): void {
    this.open.delete(summary.id);
    if (this.#closed.push(summary) >= 2 * SHUFFLES_KEPT) this.keepOnly(SHUFFLES_KEPT);
  }

  keepOnly(count: number): void {
    for (const { figures } of this.#closed.sort(byNote).splice(count)) {
      this.#otherShuffles++;
      addFigures(this.#otherFigures, figures);
    }
  }

  /** Takes in what an earlier master recorded. */
  resume({ job, shuffles, otherShuffles, otherFigures }: JobRecord): void {
    this.#startedMs = job!.startedMs;
    this.#seenMs ||= lastSeen(job!);
    this.#otherShuffles += otherShuffles;
    addFigures(this.#otherFigures, otherFigures);
    for (const earlier of shuffles) {
      const open = this.open.get(earlier.id);
      if (open) open.resume(earlier);
      else this.#closed.push(endedBy(earlier, lastSeen(job!)));
    }
  }

  record(nowMs: number): JobRecord {
    const { key, id, name, user, origin, fallbacks } = this.application.record;
    const all = this.#all().sort(byNote);
    const [figures, otherFigures] = [{ ...this.#otherFigures }, { ...this.#otherFigures }];
    for (const one of all) addFigures(figures, one.figures);
    // The next master finds those that still exist in its state, and would count them twice.
    const others = all.slice(SHUFFLES_KEPT).filter(({ endedMs }) => endedMs > 0);
    for (const one of others) addFigures(otherFigures, one.figures);
    const shuffles = all.slice(0, SHUFFLES_KEPT).sort((a, b) => a.startedMs - b.startedMs);
    const job: JobSummary = {
      key,
      id: clip(id),
      name: clip(name),
      user,
      origin: origin && { engine: clip(origin.engine), id: clip(origin.id), user: clip(origin.user) },
      state: this.#end?.state ?? 'running',
      startedMs: this.#startedMs,
      endedMs: this.#end?.atMs ?? 0,
      durationMs: Math.max(0, (this.#end?.atMs ?? nowMs) - this.#startedMs),
      shuffles: this.#otherShuffles + all.length,
      figures,
      fallbacks,
      cause: '',
    };
    job.cause = causeOf(job, shuffles);
    return { job, shuffles, otherShuffles: this.#otherShuffles + others.length, otherFigures };
  }

  #all(): ShuffleSummary[] {
    return [...this.#closed, ...[...this.open.values()].map(({ summary }) => summary)];
  }
}

/** Ends the record of a job that went while no master was recording, at the last time that it was seen. */
export function abandoned(record: JobRecord): JobRecord {
  const endedMs = lastSeen(record.job!);
  const shuffles = record.shuffles.map((one) => endedBy(one, endedMs));
  return { ...record, job: { ...record.job!, state: 'unknown', endedMs }, shuffles };
}

function lastSeen({ startedMs, durationMs }: JobSummary): number {
  return startedMs + durationMs;
}

function endedBy(shuffle: ShuffleSummary, atMs: number): ShuffleSummary {
  return { ...shuffle, endedMs: shuffle.endedMs || atMs };
}

/** Those with a loss or skew come first, and then those whose maps took longest. */
function byNote(a: ShuffleSummary, b: ShuffleSummary): number {
  return Number(isTroubled(b)) - Number(isTroubled(a)) || writingMs(b) - writingMs(a);
}

function isTroubled(shuffle: ShuffleSummary): boolean {
  return shuffle.figures!.lostMaps > 0 || shuffle.skew?.hot === true;
}

function writingMs({ startedMs, writtenMs, endedMs }: ShuffleSummary): number {
  return (writtenMs || endedMs || Number.MAX_SAFE_INTEGER) - startedMs;
}
