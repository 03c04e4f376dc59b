import { firstIndex } from '#common/collections';
import { ShoalError } from '#common/errors';
import { JOB_SORTS } from '#common/protocol/history';
import { decode, encode, type HistoryRequest, type JobRecord } from '#common/protocol/messages';
import type { JobSummary, ListHistoryReply } from '#common/protocol/messages';
import { type Archive, FOLDERS, scan } from './archive.ts';
import type { Outbox } from './outbox.ts';

const MAX_LISTED = 1000;

interface Entry {
  readonly job: JobSummary;
  /** A search looks here. */
  readonly text: string;
  readonly sizeBytes: number;
}

export interface JobBounds {
  readonly maxCount: number;
  readonly maxBytes: number;
}

/** The finished jobs. Their summaries are in memory, and their shuffles only in the archive. */
export class FinishedJobs {
  readonly #outbox: Outbox;
  readonly #bounds: JobBounds;
  readonly #byKey = new Map<string, Entry>();
  /** They are in the order of their ends. */
  #entries: Entry[] = [];
  #bytes = 0;

  constructor(outbox: Outbox, bounds: JobBounds) {
    this.#outbox = outbox;
    this.#bounds = bounds;
  }

  /** It must succeed before anything is put. */
  async load(archive: Archive): Promise<void> {
    const entries: Entry[] = [];
    for await (const [, value] of scan(archive, FOLDERS.entries)) {
      const { job, recordBytes } = decode('JobEntry', value);
      entries.push(entryOf(job!, value.length + recordBytes));
    }
    this.#entries = entries.sort((a, b) => a.job.endedMs - b.job.endedMs);
    for (const entry of entries) this.#count(entry);
  }

  has(key: string): boolean {
    return this.#byKey.has(key);
  }

  /** It replaces an earlier record of the job. */
  put(record: JobRecord): void {
    const job = record.job!;
    const stored = encode('JobRecord', record);
    const listed = encode('JobEntry', { job, recordBytes: stored.length });
    // In this order, a crash leaves nothing that the next master does not find.
    this.#outbox.put(FOLDERS.entries + job.key, listed);
    this.#outbox.put(FOLDERS.records + job.key, stored);
    this.#outbox.put(FOLDERS.running + job.key);
    const [earlier, entry] = [this.#byKey.get(job.key), entryOf(job, stored.length + listed.length)];
    if (earlier) {
      this.#entries.splice(this.#entries.lastIndexOf(earlier), 1);
      this.#bytes -= earlier.sizeBytes;
    }
    const at = firstIndex(this.#entries.length, (index) => this.#entries[index]!.job.endedMs > job.endedMs);
    this.#entries.splice(at, 0, entry);
    this.#count(entry);
  }

  /** A job whose shuffles never reached the archive still has its summary. */
  async get(key: string): Promise<Pick<JobRecord, 'job' | 'shuffles'> | undefined> {
    const job = this.#byKey.get(key)?.job;
    const stored = job && (await this.#outbox.get(FOLDERS.records + key));
    return job && { job, shuffles: stored ? decode('JobRecord', stored).shuffles : [] };
  }

  trim(oldestMs: number): void {
    const { maxCount, maxBytes } = this.#bounds;
    let gone = 0;
    for (const { job, sizeBytes } of this.#entries) {
      if (job.endedMs >= oldestMs && this.#byKey.size <= maxCount && this.#bytes <= maxBytes) break;
      this.#outbox.put(FOLDERS.records + job.key);
      this.#outbox.put(FOLDERS.entries + job.key);
      this.#byKey.delete(job.key);
      this.#bytes -= sizeBytes;
      gone++;
    }
    if (gone > 0) this.#entries.splice(0, gone);
  }

  /** Given a user, it lists only that user's. */
  list({ list, user, fromMs, toMs = Infinity }: HistoryRequest, only: string | undefined): ListHistoryReply {
    const { offset = 0, limit = 0, sort = '', descending = false, search = '' } = list ?? {};
    const wanted = search.trim().toLowerCase();
    const jobs: JobSummary[] = [];
    for (const { job, text } of this.#entries) {
      const isOwn = job.user === (only ?? job.user) && job.user === (user ?? job.user);
      if (isOwn && job.endedMs >= fromMs && job.startedMs <= toMs && text.includes(wanted)) jobs.push(job);
    }
    const ordered = sort ? sorted(jobs, sort) : jobs.reverse();
    if (descending) ordered.reverse();
    const count = Math.min(limit || Infinity, MAX_LISTED);
    return { jobs: ordered.slice(offset, offset + count), total: jobs.length };
  }

  #count(entry: Entry): void {
    this.#byKey.set(entry.job.key, entry);
    this.#bytes += entry.sizeBytes;
  }
}

function entryOf(job: JobSummary, sizeBytes: number): Entry {
  const { key, id, name, user, origin, state } = job;
  const text = [key, id, name, user, state, origin?.id, origin?.engine, origin?.user]
    .join('\n')
    .toLowerCase();
  return { job, text, sizeBytes };
}

function sorted(jobs: readonly JobSummary[], field: string): JobSummary[] {
  const keyOf = JOB_SORTS.get(field);
  const fields = [...JOB_SORTS.keys()].join(', ');
  if (!keyOf)
    throw new ShoalError('INVALID_ARGUMENT', `cannot sort by ${JSON.stringify(field)}: use ${fields}`);
  const keys = Float64Array.from(jobs, keyOf);
  return [...keys.keys()].sort((a, b) => keys[a]! - keys[b]!).map((index) => jobs[index]!);
}
