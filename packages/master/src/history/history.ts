import type { Logger } from 'pino';
import { messageOf, ShoalError } from '#common/errors';
import type { Clock } from '#common/runtime/clock';
import { ignore, Wakeup, within } from '#common/runtime/waiting';
import type { Settings } from '#common/settings/keys';
import { Events } from '../events.ts';
import type { Catalog } from '../state/catalog.ts';
import type { Journal } from '../store/journal.ts';
import { Acts } from './acts.ts';
import type { Archive } from './archive.ts';
import { FinishedJobs } from './finished-jobs.ts';
import { Outbox } from './outbox.ts';
import { Recorder, type Sources } from './recorder.ts';

const RETRY_MS = 5000;
const LOAD_WAIT_MS = 8000;
const LAST_WRITE_MS = 2000;

interface HistoryParts {
  readonly archive?: Archive;
  readonly catalog: Catalog;
  readonly journal: Journal;
  readonly clock: Clock;
  readonly log: Logger;
}

/** What has happened. It is loaded and written in the background, and no fault of its archive reaches a job. */
export class History {
  readonly events: Events;
  readonly acts: Acts;
  readonly finished: FinishedJobs;
  readonly #parts: HistoryParts;
  readonly #settings: Settings;
  readonly #outbox: Outbox;
  readonly #progress: Wakeup;
  #recorder: Recorder | undefined;
  #unloaded: { load(archive: Archive): Promise<void> }[] = [];
  #working: Promise<void> | undefined;
  #problem: string | undefined;
  #retryAt = -Infinity;

  constructor(settings: Settings, parts: HistoryParts) {
    const { archive, catalog, clock } = parts;
    this.#parts = parts;
    this.#settings = settings;
    this.#progress = new Wakeup(clock);
    const outbox = (this.#outbox = new Outbox(archive));
    const { starts } = catalog.state;
    const logs = { outbox, starts, maxCount: settings['history.maxEvents'] };
    this.events = new Events(logs, clock, catalog);
    this.acts = new Acts(logs, clock, catalog);
    const bounds = { maxCount: settings['history.maxApplications'], maxBytes: settings['history.maxSize'] };
    this.finished = new FinishedJobs(outbox, bounds);
    if (starts > 1)
      this.events.note('master.ha', 'info', {}, 'the master has restarted, or another has taken over');
  }

  get recorder(): Recorder {
    return this.#recorder!;
  }

  /** Begins to load the archive, and to follow the jobs. */
  record(sources: Sources): Recorder {
    const { archive, catalog, clock } = this.#parts;
    const { events, acts, finished } = this;
    const enabled = archive !== undefined && this.#settings['history.maxApplications'] > 0;
    this.#recorder = new Recorder({ ...sources, catalog, clock, finished, enabled, outbox: this.#outbox });
    if (archive) this.#unloaded = [events, acts, finished, this.#recorder];
    this.#work();
    return this.#recorder;
  }

  /** Waits for the load, and takes in the jobs that have just ended. */
  async ready(signal: AbortSignal): Promise<void> {
    await this.#progress.until(() => this.#loaded || this.#problem !== undefined, LOAD_WAIT_MS, signal);
    if (this.#loaded) return this.#update('ended');
    if (this.#problem)
      throw new ShoalError('INTERNAL', `the master cannot read its history: ${this.#problem}`);
    throw new ShoalError('UNAVAILABLE', 'the master is still loading its history');
  }

  tick(): void {
    this.recorder.tick(this.#loaded);
    if (this.#loaded) this.#update('ended');
    if (this.#parts.clock.now() >= this.#retryAt) this.#work();
  }

  async stop(): Promise<void> {
    const finish = async (): Promise<void> => {
      await this.#working;
      if (!this.#loaded) return;
      this.#update('all');
      this.#work();
      await this.#working;
    };
    if (this.#parts.archive)
      await within(this.#parts.clock, LAST_WRITE_MS, 'the history', finish()).catch(ignore);
  }

  get #loaded(): boolean {
    return this.#unloaded.length === 0;
  }

  #update(which: 'all' | 'ended'): void {
    this.recorder.save(which);
    const oldestMs = this.#parts.clock.wallTime() - this.#settings['history.maxAge'];
    for (const part of [this.events, this.acts, this.finished]) part.trim(oldestMs);
  }

  #work(): void {
    if (this.#working || (this.#loaded && this.#outbox.empty)) return;
    const { clock, log } = this.#parts;
    this.#working = this.#loadAndWrite()
      .catch((error: unknown) => {
        if (this.#problem === undefined)
          log.warn(`cannot keep the history, and trying again: ${messageOf(error)}`);
        this.#problem = messageOf(error);
        this.#retryAt = clock.now() + RETRY_MS;
      })
      .finally(() => {
        this.#working = undefined;
        this.#progress.notify();
      });
  }

  async #loadAndWrite(): Promise<void> {
    const { archive, journal, log } = this.#parts;
    for (; !this.#loaded; this.#unloaded.shift()) await this.#unloaded[0]!.load(archive!);
    this.#progress.notify();
    // The history must not tell of a change that the state then loses.
    while (!this.#outbox.empty) await this.#outbox.writeSome(() => journal.stored());
    this.#problem = undefined;
    if (this.#outbox.dropped > 0)
      log.warn(`the history lacks ${this.#outbox.dropped} changes that could not be stored`);
    this.#outbox.dropped = 0;
  }
}
