import { Worker } from 'node:worker_threads';
import { fromFailure, messageOf, ShoalError } from '#common/errors';
import type { Command, CommandReplyInit, Heartbeat, ShuffleUsage } from '#common/protocol/messages';
import { every, systemClock, type Timer } from '#common/runtime/clock';
import { deferred, type Deferred, ignore, seconds, within } from '#common/runtime/waiting';
import type { LiveSettings } from '#common/settings/live';
import type { IoThread, MetricValues, ThreadEvents } from './io-thread.ts';
import { BEAT_MS, type News, type Order, type ThreadData } from './thread-messages.ts';

const METRICS_MS = 5000;
/** Commands and scrapes that are kept for a thread that has stopped answering. */
const MAX_UNANSWERED = 1024;

/** The main thread's side of another I/O thread. */
export class RemoteThread implements IoThread {
  readonly #data: ThreadData;
  readonly #events: ThreadEvents;
  readonly #live: LiveSettings;
  readonly #worker: Worker;
  readonly #pending = new Map<number, Deferred<unknown>>([[0, deferred()]]);
  readonly #watchdog: Timer;
  #lastId = 0;
  #heartbeat: Heartbeat | undefined;
  /** Counted in ticks, so that a stall of the main thread is not blamed on this one. */
  #silentTicks = 0;
  #stream: AbortSignal | undefined;
  #failure: ShoalError | undefined;

  private constructor(data: ThreadData, events: ThreadEvents, live: LiveSettings) {
    this.#data = data;
    this.#events = events;
    this.#live = live;
    this.#worker = new Worker(new URL('./thread-main.js', import.meta.url), { workerData: data })
      .on('message', this.#hear.bind(this))
      .on('error', (cause) => {
        this.#failure = new ShoalError('INTERNAL', `I/O thread ${data.index} crashed: ${messageOf(cause)}`, {
          cause,
        });
        live.log('worker.control').fatal({ err: cause }, this.#failure.message);
        for (const { reject } of this.#pending.values()) reject(this.#failure);
        events.failed(this.#failure);
      });
    this.#watchdog = every(systemClock, BEAT_MS, () => this.#silentTicks++);
  }

  static async start(data: ThreadData, events: ThreadEvents, live: LiveSettings): Promise<RemoteThread> {
    const thread = new RemoteThread(data, events, live);
    try {
      await thread.#pending.get(0)!.promise;
      return thread;
    } catch (error) {
      thread.#end();
      throw error;
    }
  }

  begin(): void {
    this.#tell({ kind: 'begin' });
  }

  run(command: Command, signal: AbortSignal): Promise<CommandReplyInit> {
    if (signal !== this.#stream) signal.addEventListener('abort', () => this.#tell({ kind: 'end' }));
    this.#stream = signal;
    return this.#askUnlessStuck({ kind: 'run', command });
  }

  heartbeat(): Heartbeat {
    const last = this.#heartbeat!;
    if (!this.#isStuck()) return last;
    const problem = `its thread has not answered for ${seconds(this.#silentTicks * BEAT_MS)}`;
    return { ...last, stores: last.stores.map((store) => ({ ...store, health: 'failed', problem })) };
  }

  usage(all: boolean): ShuffleUsage[] {
    if (all || !this.#isStuck()) this.#tell({ kind: 'usage', all });
    return [];
  }

  /** A scrape fails rather than leave a thread out, which would look like a reset of every counter. */
  metrics(): Promise<MetricValues> {
    return within(
      systemClock,
      METRICS_MS,
      `reading the metrics of I/O thread ${this.#data.index}`,
      this.#askUnlessStuck({ kind: 'metrics' }),
    );
  }

  close(): Promise<void> {
    return this.#ask<void>({ kind: 'close' }).finally(this.#end.bind(this));
  }

  #isStuck(): boolean {
    return (
      this.#silentTicks * BEAT_MS > Math.max(this.#data.settings['worker.status.check.timeout'], 20 * BEAT_MS)
    );
  }

  #tell(order: Order): void {
    this.#ask(order).catch(ignore);
  }

  #askUnlessStuck<T>(order: Order): Promise<T> {
    if (this.#pending.size < MAX_UNANSWERED || !this.#isStuck()) return this.#ask(order);
    return Promise.reject(new ShoalError('UNAVAILABLE', `I/O thread ${this.#data.index} is not answering`));
  }

  #ask<T>(order: Order): Promise<T> {
    if (this.#failure) return Promise.reject(this.#failure);
    const answer = deferred<unknown>();
    this.#pending.set(++this.#lastId, answer);
    this.#worker.postMessage({ ...order, id: this.#lastId });
    return answer.promise as Promise<T>;
  }

  #hear(news: News): void {
    this.#silentTicks = 0;
    if (news.kind === 'answer') {
      const answer = this.#pending.get(news.id)!;
      this.#pending.delete(news.id);
      if (news.failure) answer.reject(fromFailure(news.failure));
      else answer.resolve(news.value);
    } else if (news.kind === 'beat') {
      this.#heartbeat = news.heartbeat;
      if (news.urgent) this.#events.healthChanged();
    } else if (news.kind === 'used') this.#events.used(news.usage);
    else if (news.kind === 'failed') this.#events.failed(fromFailure(news.failure));
    else {
      const { level, module = 'worker.control', msg, ...fields } = news.line;
      this.#live.log(module)[level](fields, '%s', msg);
    }
  }

  /** It is not waited for, since a thread ends only when its disk operations have. */
  #end(): void {
    this.#failure ??= new ShoalError('CLOSED', 'the worker is stopping');
    this.#watchdog.cancel();
    this.#worker.terminate().catch(ignore);
  }
}
