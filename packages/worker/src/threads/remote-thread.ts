import { Worker } from 'node:worker_threads';
import { fromFailure, messageOf, ShoalError } from '#common/errors';
import type { Command, CommandReplyInit, ShuffleUsage } from '#common/protocol/messages';
import { every, systemClock, type Timer } from '#common/runtime/clock';
import { connectRpc, type Rpc } from '#common/runtime/rpc';
import { deferred, type Deferred, ignore, seconds, within } from '#common/runtime/waiting';
import type { LiveSettings } from '#common/settings/live';
import type { MetricValues } from '../metrics.ts';
import {
  BEAT_MS,
  type IoThread,
  type ThreadBeat,
  type ThreadCalls,
  type ThreadData,
  type ThreadEvents,
  type ThreadReports,
} from './io-thread.ts';

const METRICS_MS = 5000;
/** A thread this silent is not waited for in a registration. */
const LATE_MS = 1000;
/** A thread this silent is stuck, as a worker is unreachable after as long. It gets no more commands. */
const STUCK_MS = 5000;

interface Pending {
  readonly command: Command;
  readonly reply: Deferred<CommandReplyInit>;
  /** The command came between a new stream and its welcome. */
  readonly registers: boolean;
}

/** Stands for another I/O thread in the main thread, and answers in its place while it is stuck. */
export class RemoteThread implements IoThread {
  readonly #data: ThreadData;
  readonly #events: ThreadEvents;
  readonly #worker: Worker;
  readonly #thread: Rpc<ThreadCalls>;
  readonly #pending = new Set<Pending>();
  readonly #watchdog: Timer;
  #heartbeat: ThreadBeat | undefined;
  /** Silence is counted in ticks, so that a stall of the main thread is not blamed on this one. */
  #silentTicks = 0;
  #stream: AbortSignal | undefined;
  #registering = false;
  /** The thread has missed commands, and no welcome has made up for that. */
  #behind = false;

  private constructor(data: ThreadData, events: ThreadEvents, live: LiveSettings) {
    this.#data = data;
    this.#events = events;
    this.#worker = new Worker(new URL('./thread-main.js', import.meta.url), { workerData: data })
      .on('message', () => {
        if (this.#isStuck() && this.#behind) events.fellBehind();
        this.#silentTicks = 0;
      })
      .on('error', (cause) => {
        const failure = new ShoalError('INTERNAL', `I/O thread ${data.index} crashed: ${messageOf(cause)}`, {
          cause,
        });
        live.log('worker.control').fatal({ err: cause }, failure.message);
        this.#thread.$close(failure);
        events.failed(failure);
      });
    const reports: ThreadReports = {
      beat: (heartbeat, urgent) => {
        this.#heartbeat = heartbeat;
        if (urgent) events.healthChanged();
      },
      used: events.used,
      failed: (failure) => events.failed(fromFailure(failure)),
      log: ({ level, module = 'worker.control', msg, ...fields }) =>
        live.log(module)[level](fields, '%s', msg),
    };
    this.#thread = connectRpc<ThreadCalls>(reports, {
      post: (message) => this.#worker.postMessage(message),
      on: (listener) => this.#worker.on('message', listener),
    });
    this.#watchdog = every(systemClock, BEAT_MS, () => this.#tick());
  }

  static async start(data: ThreadData, events: ThreadEvents, live: LiveSettings): Promise<RemoteThread> {
    const remote = new RemoteThread(data, events, live);
    try {
      await remote.#thread.start();
      return remote;
    } catch (error) {
      remote.#end();
      throw error;
    }
  }

  begin(): void {
    this.#registering = true;
    this.#behind = false;
    if (this.#keepsUp()) this.#thread.begin().catch(ignore);
  }

  run(command: Command, signal: AbortSignal): Promise<CommandReplyInit> {
    if (signal !== this.#stream)
      signal.addEventListener('abort', () => this.#keepsUp() && void this.#thread.end().catch(ignore));
    this.#stream = signal;
    const registers = this.#registering && Boolean(command.open ?? command.welcome);
    const pending = { command, registers, reply: deferred<CommandReplyInit>() };
    if (command.welcome) this.#registering = false;
    this.#pending.add(pending);
    if (this.#keepsUp()) this.#thread.run(command).then(pending.reply.resolve, pending.reply.reject);
    else this.#answerInItsPlace(pending);
    return pending.reply.promise.finally(() => this.#pending.delete(pending));
  }

  heartbeat(): ThreadBeat {
    const last = this.#heartbeat!;
    if (!this.#isStuck() && !this.#behind) return last;
    const problem = `its thread has not answered for ${seconds(STUCK_MS)} or more`;
    const stores = last.stores.map((store) => ({ ...store, health: 'unresponsive', problem }));
    return { ...last, stores, stranded: [], damaged: [], cold: [], unreachable: [] };
  }

  usage(all: boolean): ShuffleUsage[] {
    if (this.#keepsUp()) this.#thread.reportUsage(all).catch(ignore);
    return [];
  }

  /** A scrape fails rather than leave a thread out, which would look like a reset of every counter. */
  async metrics(): Promise<MetricValues> {
    if (this.#isStuck()) throw this.#notAnswering();
    return within(
      systemClock,
      METRICS_MS,
      `reading the metrics of I/O thread ${this.#data.index}`,
      this.#thread.metrics(),
    );
  }

  depart(): Promise<void> {
    return this.#thread.depart();
  }

  /** A stuck thread that wakes up in time still saves its pool. */
  close(): Promise<void> {
    const limitMs = this.#data.settings['flush.timeout'] + STUCK_MS;
    return within(
      systemClock,
      limitMs,
      `closing I/O thread ${this.#data.index}`,
      this.#thread.close(),
    ).finally(() => this.#end());
  }

  /** Until its first heartbeat a thread is starting, which takes as long as its disks do. */
  #isStuck(): boolean {
    return this.#heartbeat !== undefined && this.#silentTicks * BEAT_MS >= STUCK_MS;
  }

  /** A thread that has missed part of a stream must miss the rest of it too. */
  #keepsUp(): boolean {
    this.#behind ||= this.#isStuck();
    return !this.#behind;
  }

  #tick(): void {
    const wasStuck = this.#isStuck();
    if (++this.#silentTicks * BEAT_MS < LATE_MS) return;
    const stuck = this.#isStuck();
    for (const pending of this.#pending) if (stuck || pending.registers) this.#answerInItsPlace(pending);
    if (stuck && !wasStuck) this.#events.healthChanged();
  }

  /** What the next welcome would make up for counts as done, so that the worker's other threads stay in service. */
  #answerInItsPlace({ command, reply, registers }: Pending): void {
    const { open, seal, inventory, pull, measure, offload } = command;
    if (!registers && (open ?? seal ?? inventory ?? pull ?? measure ?? offload))
      reply.reject(this.#notAnswering());
    else reply.resolve({});
  }

  #notAnswering(): ShoalError {
    return new ShoalError('UNAVAILABLE', `I/O thread ${this.#data.index} is not answering`);
  }

  /** The thread's end is not waited for, since it comes only when its disk operations have returned. */
  #end(): void {
    this.#thread.$close(new ShoalError('CLOSED', 'the worker is stopping'));
    this.#watchdog.cancel();
    this.#worker.terminate().catch(ignore);
  }
}
