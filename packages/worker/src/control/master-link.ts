import { setMaxListeners } from 'node:events';
import type { Logger } from 'pino';
import type { ControlChannel, Link } from '#common/control/channel';
import { ShoalError, toFailure, toShoalError } from '#common/errors';
import { bodyOf, decode, encode, type Heartbeat, type RegistrationInit } from '#common/protocol/messages';
import type { Command, Departure, ShuffleUsage, WorkerMessageInit } from '#common/protocol/messages';
import { type Clock, every, type Timer } from '#common/runtime/clock';
import { runningClock } from '#common/runtime/running-clock';
import { deferred, ignore, seconds, sleep } from '#common/runtime/waiting';
import type { Commands } from './commands.ts';

const RECONNECT_MS = 200;
const WELCOME_TIMEOUT_MS = 20_000;

interface LinkParts {
  readonly channel: ControlChannel;
  readonly commands: Pick<Commands, 'begin' | 'run'>;
  readonly clock: Clock;
  readonly log: Logger;
  readonly masterName: string;
  readonly registerTimeoutMs: number;
  readonly registration: () => RegistrationInit;
  readonly heartbeat: () => Omit<Heartbeat, 'departure'>;
  /** What has changed since the last call, or all of it. */
  readonly usage: (all: boolean) => ShuffleUsage[];
}

/** Keeps a stream to the master open: registers, sends heartbeats, and answers commands. */
export class MasterLink {
  readonly #parts: LinkParts;
  readonly #registered = deferred();
  readonly #exitRequested = deferred();
  readonly #stop = new AbortController();
  /** The link is set between a welcome and the end of its stream. */
  #link: Link | undefined;
  #endStream: ((reason: ShoalError) => void) | undefined;
  #everWelcomed = false;
  #toldToExit = false;
  #departure: Departure = 'STAYING';
  #released = false;
  #problem: string;

  constructor(parts: LinkParts) {
    this.#parts = parts;
    this.#problem = `the master at ${parts.masterName} has not answered yet`;
    this.#run().catch(ignore);
  }

  /** Rejects if the master refuses this worker, or cannot be reached in time. */
  get registered(): Promise<void> {
    return this.#registered.promise;
  }

  /** Resolves when the master has decommissioned this worker. */
  get exitRequested(): Promise<void> {
    return this.#exitRequested.promise;
  }

  /** Why the worker is not registered now. */
  get problem(): string | undefined {
    return this.#link ? undefined : this.#problem;
  }

  /** The master has no more use for this departing worker, or is of a release that moves nothing for one. */
  get released(): boolean {
    return this.#released;
  }

  get everRegistered(): boolean {
    return this.#everWelcomed;
  }

  get hasGroup(): boolean {
    return this.#parts.channel.masters.all.length > 1;
  }

  /** A worker that is going for good does not take that back. */
  depart(departure: Departure): void {
    if (this.#departure !== 'FOR_GOOD') this.#departure = departure;
    this.sendHeartbeat();
  }

  sendHeartbeat(): void {
    const departure = this.#departure;
    this.#link?.send(encode('WorkerMessage', { heartbeat: { ...this.#parts.heartbeat(), departure } }));
    this.sendUsage(this.#parts.usage(false));
  }

  sendUsage(shuffles: ShuffleUsage[]): void {
    if (shuffles.length > 0) this.#link?.send(encode('WorkerMessage', { usage: { shuffles } }));
  }

  /** The welcome on a new stream says again all that the worker should hold. */
  registerAgain(): void {
    this.#endStream?.(new ShoalError('UNAVAILABLE', 'an I/O thread has missed commands'));
  }

  stop(): void {
    this.#stop.abort(new ShoalError('CLOSED', 'the worker is stopping'));
  }

  async #run(): Promise<void> {
    const { clock, log, registerTimeoutMs } = this.#parts;
    const giveUp = (error: ShoalError): void => {
      if (this.#everWelcomed) return;
      this.#registered.reject(error);
      this.stop();
    };
    const deadline = runningClock(clock).after(registerTimeoutMs, () => {
      const tried = `gave up registering after ${seconds(registerTimeoutMs)} (rss.register.worker.timeout)`;
      giveUp(new ShoalError('UNAVAILABLE', `${tried}: ${this.#problem}`));
    });
    try {
      for (let reported = false; ; await sleep(clock, RECONNECT_MS, this.#stop.signal)) {
        const { error, welcomed } = await this.#attach();
        if (this.#toldToExit) break;
        if (!error.retryable) giveUp(error);
        if (this.#stop.signal.aborted) break;
        if (welcomed || !reported) log.warn(`not registered, and trying again: ${error.message}`);
        reported = true;
        this.#problem = error.message;
      }
    } finally {
      deadline.cancel();
      this.#registered.reject(new ShoalError('ABORTED', 'the worker stopped before it had registered'));
      this.#released = true;
      if (this.#toldToExit) this.#exitRequested.resolve();
    }
  }

  /** Serves one stream to its end. */
  async #attach(): Promise<{ error: ShoalError; welcomed: boolean }> {
    const { channel, commands, clock, log, registration } = this.#parts;
    const ended = deferred<ShoalError>();
    this.#endStream = ended.resolve;
    const stream = new AbortController();
    setMaxListeners(0, stream.signal);
    const onStop = (): void => {
      ended.resolve(new ShoalError('CLOSED', 'the worker is stopping'));
    };
    const send = (message: WorkerMessageInit): void => {
      if (!stream.signal.aborted) link.send(encode('WorkerMessage', message));
    };
    const awaitWelcome = (): Timer =>
      runningClock(clock).after(WELCOME_TIMEOUT_MS, () => {
        ended.resolve(
          new ShoalError('UNAVAILABLE', `the master at ${this.#parts.masterName} does not answer`),
        );
      });
    let timer = awaitWelcome();
    commands.begin();
    const handle = (command: Command): void => {
      if (command.masters) {
        channel.masters.learn(command.masters.addresses);
        return;
      }
      log.debug({ command: bodyOf('Command', command).kind }, 'running a command');
      if (command.exit) this.#toldToExit = true;
      if (command.welcome) this.#released = !command.welcome.drains;
      if (command.release) this.#released = true;
      void commands
        .run(command, stream.signal)
        .catch((error: unknown) => ({ failure: toFailure(error) }))
        .then((reply) => {
          send({ reply: { ...reply, id: command.id } });
        });
      if (this.#link === link) return;
      timer.cancel();
      if (!command.welcome) {
        timer = awaitWelcome();
        return;
      }
      timer = every(clock, command.welcome.heartbeatMs, this.sendHeartbeat.bind(this));
      this.#link = link;
      this.#everWelcomed = true;
      this.#registered.resolve();
      this.sendUsage(this.#parts.usage(true));
      this.sendHeartbeat();
      log.info('registered with the master');
    };
    const link = channel.attach({
      closed: ended.resolve,
      message: (bytes) => {
        try {
          if (!this.#stop.signal.aborted) handle(decode('Command', bytes));
        } catch (error) {
          ended.resolve(toShoalError(error));
        }
      },
    });
    this.#stop.signal.addEventListener('abort', onStop);
    send({ registration: { ...registration(), departure: this.#departure } });

    const error = await ended.promise;
    const welcomed = this.#link === link;
    this.#stop.signal.removeEventListener('abort', onStop);
    this.#link = undefined;
    timer.cancel();
    stream.abort(error);
    link.close();
    return { error, welcomed };
  }
}
