import { Worker } from 'node:worker_threads';
import { fromFailure, messageOf, ShoalError } from '#common/errors';
import type { Command, CommandReplyInit, Heartbeat, ShuffleUsage } from '#common/protocol/messages';
import { every, systemClock, type Timer } from '#common/runtime/clock';
import { deferred, type Deferred, ignore, seconds, within } from '#common/runtime/waiting';
import type { LiveSettings } from '#common/settings/live';
import type { IoThread, MetricValues, ThreadEvents } from './io-thread.ts';
import { BEAT_MS, type News, type Order, type ThreadData } from './thread-messages.ts';

const METRICS_MS = 5000;
/** A thread this silent is not waited for in a registration. */
const LATE_MS = 1000;
/** One this silent is stuck, as a worker is unreachable after as long. It gets no more commands. */
const STUCK_MS = 5000;

interface Pending {
  readonly order: Order | undefined;
  readonly answer: Deferred<unknown>;
  /** It came between a new stream and its welcome. */
  readonly registers: boolean;
}

/** The main thread's side of another I/O thread. */
export class RemoteThread implements IoThread {
  readonly #data: ThreadData;
  readonly #events: ThreadEvents;
  readonly #live: LiveSettings;
  readonly #worker: Worker;
  readonly #pending = new Map<number, Pending>();
  readonly #watchdog: Timer;
  #lastId = 0;
  #heartbeat: Heartbeat | undefined;
  /** Counted in ticks, so that a stall of the main thread is not blamed on this one. */
  #silentTicks = 0;
  #stream: AbortSignal | undefined;
  #registering = false;
  /** It has missed commands, and no welcome has made up for that. */
  #behind = false;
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
        for (const { answer } of this.#pending.values()) answer.reject(this.#failure);
        events.failed(this.#failure);
      });
    this.#watchdog = every(systemClock, BEAT_MS, this.#tick.bind(this));
  }

  static async start(data: ThreadData, events: ThreadEvents, live: LiveSettings): Promise<RemoteThread> {
    const thread = new RemoteThread(data, events, live);
    const answer = deferred<unknown>();
    thread.#pending.set(0, { order: undefined, answer, registers: false });
    try {
      await answer.promise;
      return thread;
    } catch (error) {
      thread.#end();
      throw error;
    }
  }

  begin(): void {
    this.#registering = true;
    this.#behind = false;
    this.#tell({ kind: 'begin' });
  }

  run(command: Command, signal: AbortSignal): Promise<CommandReplyInit> {
    if (signal !== this.#stream) signal.addEventListener('abort', () => this.#tell({ kind: 'end' }));
    this.#stream = signal;
    const reply = this.#ask<CommandReplyInit>({ kind: 'run', command });
    if (command.welcome) this.#registering = false;
    return reply;
  }

  heartbeat(): Heartbeat {
    const last = this.#heartbeat!;
    if (!this.#isStuck() && !this.#behind) return last;
    const problem = `its thread has not answered for ${seconds(STUCK_MS)} or more`;
    const stores = last.stores.map((store) => ({ ...store, health: 'unresponsive', problem }));
    return { ...last, stores, stranded: [], damaged: [], unreachable: [] };
  }

  usage(all: boolean): ShuffleUsage[] {
    this.#tell({ kind: 'usage', all });
    return [];
  }

  /** A scrape fails rather than leave a thread out, which would look like a reset of every counter. */
  metrics(): Promise<MetricValues> {
    return within(
      systemClock,
      METRICS_MS,
      `reading the metrics of I/O thread ${this.#data.index}`,
      this.#ask({ kind: 'metrics' }),
    );
  }

  close(): Promise<void> {
    const limitMs = this.#data.settings['flush.timeout'] + STUCK_MS;
    const closing = this.#ask<void>({ kind: 'close' });
    return within(systemClock, limitMs, `closing I/O thread ${this.#data.index}`, closing).finally(
      this.#end.bind(this),
    );
  }

  /** Until its first heartbeat it is starting, which takes as long as its disks do. */
  #isStuck(): boolean {
    return this.#heartbeat !== undefined && this.#silentTicks * BEAT_MS >= STUCK_MS;
  }

  #tick(): void {
    const wasStuck = this.#isStuck();
    if (++this.#silentTicks * BEAT_MS < LATE_MS) return;
    const stuck = this.#isStuck();
    for (const [id, pending] of this.#pending) {
      // A thread that wakes up still saves its pool, so a close has a deadline of its own.
      if (pending.order?.kind === 'close' || !(stuck || pending.registers)) continue;
      this.#pending.delete(id);
      this.#answerInItsPlace(pending);
    }
    if (stuck && !wasStuck) this.#events.healthChanged();
  }

  /** What the next welcome would make up for counts as done, so that the worker's other threads stay in service. */
  #answerInItsPlace({ order, answer, registers }: Pending): void {
    if (order?.kind === 'run' && !needsItsThread(order.command, registers)) answer.resolve({});
    else answer.reject(new ShoalError('UNAVAILABLE', `I/O thread ${this.#data.index} is not answering`));
  }

  #tell(order: Order): void {
    this.#ask(order).catch(ignore);
  }

  #ask<T>(order: Order): Promise<T> {
    if (this.#failure) return Promise.reject(this.#failure);
    const command = order.kind === 'run' ? order.command : undefined;
    const registers = this.#registering && Boolean(command?.open ?? command?.welcome);
    const pending = { order, answer: deferred<unknown>(), registers };
    // A thread that has missed the start of a stream must miss the rest of it too.
    if (order.kind !== 'close' && (this.#isStuck() || (this.#behind && order.kind !== 'metrics'))) {
      this.#behind = true;
      this.#answerInItsPlace(pending);
    } else {
      this.#pending.set(++this.#lastId, pending);
      this.#worker.postMessage({ ...order, id: this.#lastId });
    }
    return pending.answer.promise as Promise<T>;
  }

  #hear(news: News): void {
    const wasStuck = this.#isStuck();
    this.#silentTicks = 0;
    if (wasStuck && this.#behind) this.#events.fellBehind();
    if (news.kind === 'answer') {
      const answer = this.#pending.get(news.id)?.answer;
      this.#pending.delete(news.id);
      if (news.failure) answer?.reject(fromFailure(news.failure));
      else answer?.resolve(news.value);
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

function needsItsThread({ open, seal, audit, pull, measure }: Command, registers: boolean): boolean {
  return !registers && Boolean(open ?? seal ?? audit ?? pull ?? measure);
}
