import { sum } from '#common/collections';
import { splitAttempts } from '#common/protocol/ids';
import { MAX_PARTITIONS } from '#common/protocol/limits';
import { decode, encode, type JobRecord, type Usage, type VerifyReplyInit } from '#common/protocol/messages';
import type { Clock } from '#common/runtime/clock';
import { ignore, within } from '#common/runtime/waiting';
import type { MeasureParts } from '../operating/ask-copies.ts';
import { measurePartitions } from '../operating/partition-sizes.ts';
import type { Quotas } from '../quotas/quotas.ts';
import type { Catalog } from '../state/catalog.ts';
import { type ApplicationState, isWritten, type ShuffleState } from '../state/entities.ts';
import { type Archive, FOLDERS, scan } from './archive.ts';
import { raiseFigures } from './figures.ts';
import type { FinishedJobs } from './finished-jobs.ts';
import { abandoned, type Ending, JobLog } from './job-log.ts';
import type { Outbox } from './outbox.ts';
import { ShuffleLog } from './shuffle-log.ts';

/** Workers send their last word on a deleted shuffle with their next heartbeat. */
const SETTLE_MS = 5000;
/** A push that finds no room under a quota waits a little longer than this for what a deletion frees. */
const LAST_LOOK_MS = 250;
const MAX_SETTLING = 20_000;
/** Measurements under way may hold this many partitions, each counting as some at least. */
const MEASURING_PARTITIONS = 2 * MAX_PARTITIONS;
const LEAST_PARTITIONS = 1024;
/** A running job's record is rewritten at no more than this rate. */
const SAVED_BYTES_PER_MS = 8;
const SAVES_PER_TICK = 200;
/** All running jobs together hold this many deleted shuffles, after which each keeps only a few. */
const MAX_HELD = 100_000;
const RECORDS_PER_PAGE = 50;

export interface Sources extends MeasureParts {
  readonly quotas: Quotas;
}

interface RecorderParts extends Sources {
  readonly catalog: Catalog;
  readonly clock: Clock;
  readonly outbox: Outbox;
  readonly finished: FinishedJobs;
  readonly enabled: boolean;
}

/** Follows the running jobs. What their calls do here is a little arithmetic: measuring and storing come later. */
export class Recorder {
  readonly #parts: RecorderParts;
  /** The key is the application's. A job stays until its last shuffle has settled. */
  readonly #jobs = new Map<string, JobLog>();
  readonly #shuffles = new Map<string, { log: ShuffleLog; job: JobLog }>();
  /** These deleted shuffles may get more figures until the time that each has here. */
  readonly #settling = new Map<ShuffleLog, number>();
  readonly #unmeasured = new Set<ShuffleLog>();
  readonly #changed = new Set<JobLog>();
  readonly #nextSaveAt = new WeakMap<JobLog, number>();
  #measuring = 0;

  constructor(parts: RecorderParts) {
    this.#parts = parts;
    for (const application of parts.catalog.applications.values()) this.applicationChanged(application);
    for (const shuffle of parts.catalog.shuffles.values()) {
      this.shuffleCreated(shuffle);
      this.progressed(shuffle);
      if (!isWritten(shuffle))
        this.#update(shuffle.shape.id, ({ summary }) => summary.figures!.masterChanges++);
    }
  }

  applicationChanged(application: ApplicationState): void {
    if (!this.#parts.enabled) return;
    const { key } = application.record;
    if (!this.#jobs.has(key)) this.#jobs.set(key, new JobLog(application, this.#now()));
    this.#changed.add(this.#jobs.get(key)!);
  }

  applicationSeen(application: ApplicationState): void {
    const job = this.#jobs.get(application.record.key);
    if (job?.seen(this.#now())) this.#changed.add(job);
  }

  /** Its shuffles end after this call, at the same time. */
  applicationEnded(application: ApplicationState, ending: Ending): void {
    const job = this.#jobs.get(application.record.key);
    if (!job) return;
    job.end(ending, this.#now());
    this.#changed.add(job);
  }

  shuffleRefused(application: ApplicationState): void {
    this.#jobs.get(application.record.key)?.shuffleRefused();
    this.applicationChanged(application);
  }

  shuffleCreated(shuffle: ShuffleState): void {
    const job = this.#jobs.get(shuffle.shape.application);
    if (!job) return;
    const log = new ShuffleLog(shuffle, this.#now());
    job.open.set(shuffle.shape.id, log);
    this.#shuffles.set(shuffle.shape.id, { log, job });
    this.#changed.add(job);
  }

  progressed(shuffle: ShuffleState): void {
    const found = this.#shuffles.get(shuffle.shape.id);
    if (shuffle.deleted || !found?.log.progressed(this.#now())) return;
    this.#changed.add(found.job);
    // It is measured now, since by its end its workers may be gone, or its data only in the object store.
    if (isWritten(shuffle)) this.#unmeasured.add(found.log);
  }

  revived({ shape }: ShuffleState): void {
    this.#update(shape.id, ({ summary }) => summary.figures!.revives++);
  }

  verified({ shape }: ShuffleState, { lostAttempts }: VerifyReplyInit): void {
    if (!lostAttempts?.length) return;
    this.#update(shape.id, (log) => log.attemptsLost(splitAttempts(Buffer.from(lostAttempts)), this.#now()));
  }

  reported({ shuffles }: Usage): void {
    for (const { shuffle, setbacks } of shuffles)
      if (setbacks) this.#update(shuffle, ({ summary }) => raiseFigures(summary.figures!, setbacks));
  }

  /** Calls `release` once the workers may drop its data: at once, unless it has yet to be measured. */
  shuffleEnded({ shape }: ShuffleState, release: () => void): void {
    const { clock } = this.#parts;
    this.#update(shape.id, (log) => {
      this.#estimate(log);
      log.end(this.#jobs.get(shape.application)!.endedMs ?? this.#now());
      this.#unmeasured.delete(log);
      if (log.outdated || !isWritten(log.shuffle)) this.#measure(log, MEASURING_PARTITIONS);
      this.#settling.set(log, clock.now() + SETTLE_MS);
    });
    const measuring = this.#shuffles.get(shape.id)?.log.measuring;
    if (measuring) within(clock, LAST_LOOK_MS, 'a measurement', measuring).then(release, release);
    else release();
  }

  /** Gives the record of a job that is running, or has only just ended. */
  record(key: string): JobRecord | undefined {
    const job = this.#jobs.get(key);
    for (const log of job?.open.values() ?? []) this.#estimate(log);
    return job?.record(this.#now());
  }

  /** Takes over what earlier masters recorded of the jobs that ran under them. */
  async load(archive: Archive): Promise<void> {
    const { finished, outbox } = this.#parts;
    const records: JobRecord[] = [];
    for await (const [, value] of scan(archive, FOLDERS.running, RECORDS_PER_PAGE))
      records.push(decode('JobRecord', value));
    for (const record of records) {
      const { key } = record.job!;
      if (this.#jobs.has(key)) this.#jobs.get(key)!.resume(record);
      else if (finished.has(key)) outbox.put(FOLDERS.running + key);
      else finished.put(abandoned(record));
    }
  }

  /** Until the archive has loaded, a shuffle stays open for what an earlier master knew of it. */
  tick(loaded: boolean): void {
    for (const log of loaded ? this.#unmeasured : []) {
      // Half is left for deletions, which cannot wait.
      if (log.outdated && !this.#measure(log, MEASURING_PARTITIONS / 2)) break;
      this.#unmeasured.delete(log);
    }
    const now = this.#parts.clock.now();
    for (const [log, settledAt] of this.#settling) {
      if ((settledAt > now || !loaded) && this.#settling.size <= MAX_SETTLING) break;
      const { job } = this.#shuffles.get(log.summary.id)!;
      this.#settling.delete(log);
      this.#shuffles.delete(log.summary.id);
      job.close(log);
      if (job.ended && job.open.size === 0 && !this.#changed.has(job)) this.#forget(job);
    }
    if (sum(this.#jobs.values(), ({ held }) => held) > MAX_HELD)
      for (const job of this.#jobs.values()) job.keepOnly(Math.floor(MAX_HELD / 2 / this.#jobs.size));
    if (loaded) this.save('due');
    else this.#dropEnded();
  }

  /** Hands changed records to the outbox: those of all jobs, of the ended ones, or of those and some that are due. */
  save(which: 'all' | 'ended' | 'due'): void {
    const { clock, outbox, finished } = this.#parts;
    let allowed = { all: Infinity, ended: 0, due: SAVES_PER_TICK }[which];
    for (const job of this.#changed) {
      const isDue = which === 'all' || (this.#nextSaveAt.get(job) ?? 0) <= clock.now();
      if (!job.ended && !(isDue && allowed-- > 0)) continue;
      this.#changed.delete(job);
      const { key } = job.application.record;
      const record = this.record(key)!;
      if (job.ended) {
        finished.put(record);
        if (job.open.size === 0) this.#forget(job);
      } else {
        const value = encode('JobRecord', record);
        outbox.put(FOLDERS.running + key, value);
        this.#nextSaveAt.set(job, clock.now() + value.length / SAVED_BYTES_PER_MS);
      }
    }
  }

  /** While the archive cannot be read, only so many ended jobs wait for it. */
  #dropEnded(): void {
    const ended = [...this.#changed].filter((job) => job.ended && job.open.size === 0);
    for (const job of ended.slice(0, -MAX_SETTLING)) {
      this.#changed.delete(job);
      this.#forget(job);
    }
  }

  #forget({ application }: JobLog): void {
    this.#jobs.delete(application.record.key);
  }

  #update(shuffle: string, change: (log: ShuffleLog) => unknown): void {
    const found = this.#shuffles.get(shuffle);
    if (!found) return;
    change(found.log);
    this.#changed.add(found.job);
  }

  /** Until a shuffle is measured, its bytes come from what the workers report for the quotas. */
  #estimate({ shuffle, summary }: ShuffleLog): void {
    if (summary.measured || summary.endedMs > 0) return;
    const { objectBytes, shape } = shuffle;
    const onWorkers = this.#parts.quotas.bytesOf(shuffle) - objectBytes;
    raiseFigures(summary.figures!, { bytes: objectBytes + Math.round(onWorkers / shape.copies) });
  }

  /** Gives false if too much is being measured already. */
  #measure(log: ShuffleLog, limit: number): boolean {
    const weight = Math.max(log.shuffle.shape.partitions, LEAST_PARTITIONS);
    if (this.#measuring + weight > limit) return false;
    this.#measuring += weight;
    log.outdated = false;
    const measuring: Promise<void> = (log.measuring = measurePartitions(this.#parts, log.shuffle)
      .then((sizes) => this.#update(log.summary.id, () => log.measured(sizes)))
      .catch(ignore)
      .finally(() => {
        this.#measuring -= weight;
        if (log.measuring === measuring) log.measuring = undefined;
      }));
    return true;
  }

  #now(): number {
    return Math.floor(this.#parts.clock.wallTime());
  }
}
