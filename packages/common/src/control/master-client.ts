import { hasCode, messageOf, ShoalError } from '../errors.ts';
import { METHODS } from '../protocol/generated/descriptor.ts';
import { decode, encode, type Init, type Message } from '../protocol/messages.ts';
import type { Clock } from '../runtime/clock.ts';
import { runningClock } from '../runtime/running-clock.ts';
import { checkAborted, seconds, sleep } from '../runtime/waiting.ts';
import type { ControlChannel, Method, ReplyName, RequestName } from './channel.ts';

export interface CallOptions {
  readonly signal?: AbortSignal;
  /** This replaces the client's own deadline. */
  readonly timeoutMs?: number;
  /** How long the master may take over the call, beyond the time allowed for reaching it. */
  readonly workMs?: number;
}

const FIRST_BACKOFF_MS = 20;
const MAX_BACKOFF_MS = 500;

/** Typed calls to the master, repeated until their deadline while it is unavailable. */
export class MasterClient {
  readonly #channel: ControlChannel;
  readonly #clock: Clock;
  readonly #timeoutMs: number;
  readonly #credential: string | undefined;

  constructor(
    channel: ControlChannel,
    options: { clock: Clock; timeoutMs: number; credential?: string | undefined },
  ) {
    this.#channel = channel;
    this.#clock = runningClock(options.clock);
    this.#timeoutMs = options.timeoutMs;
    this.#credential = options.credential;
  }

  /** These are the addresses in the settings, and those that a master has named. */
  get addresses(): string[] {
    return this.#channel.masters.all;
  }

  /** These are the same addresses, starting with the one that is in use. */
  get addressesFromCurrent(): string[] {
    const { current, all } = this.#channel.masters;
    return [...new Set([current, ...all])];
  }

  learn(addresses: readonly string[]): void {
    this.#channel.masters.learn(addresses);
  }

  async call<M extends Method>(
    method: M,
    request: Init<RequestName<M>>,
    { signal, timeoutMs = this.#timeoutMs, workMs = 0 }: CallOptions = {},
  ): Promise<Message<ReplyName<M>>> {
    const started = this.#clock.now();
    let deadline = started + timeoutMs;
    for (let backoffMs = FIRST_BACKOFF_MS; ; backoffMs = Math.min(backoffMs * 2, MAX_BACKOFF_MS)) {
      try {
        // The last try gets long enough to fail for its real reason.
        const leftMs = Math.max(deadline - this.#clock.now(), MAX_BACKOFF_MS);
        return await this.callOnce(method, request, { signal, timeoutMs: leftMs + workMs });
      } catch (error) {
        if (!hasCode(error, 'UNAVAILABLE') || signal?.aborted) throw error;
        if (backoffMs === FIRST_BACKOFF_MS) deadline += Math.min(this.#clock.now() - started, workMs);
        if (this.#clock.now() >= deadline) {
          throw new ShoalError('UNAVAILABLE', `${messageOf(error)} (tried for ${seconds(timeoutMs)})`);
        }
      }
      await sleep(this.#clock, Math.min(backoffMs, deadline - this.#clock.now()), signal);
    }
  }

  async callOnce<M extends Method>(
    method: M,
    request: Init<RequestName<M>>,
    { signal, timeoutMs = this.#timeoutMs }: CallOptions = {},
  ): Promise<Message<ReplyName<M>>> {
    checkAborted(signal);
    const bytes = encode<RequestName<M>>(METHODS[method][0], request);
    return decode<ReplyName<M>>(
      METHODS[method][1],
      await this.#channel.call(method, bytes, timeoutMs, signal, this.#credential),
    );
  }

  close(): void {
    this.#channel.close();
  }
}
