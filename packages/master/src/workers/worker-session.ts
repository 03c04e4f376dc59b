import type { Link } from '#common/control/channel';
import { fromFailure, type ShoalError } from '#common/errors';
import { type CommandInit, type CommandReply, encode } from '#common/protocol/messages';
import type { Clock } from '#common/runtime/clock';
import { deferred, type Deferred, ignore, within } from '#common/runtime/waiting';
import type { Journal } from '../store/journal.ts';

/** Commands that involve no disk get this long. */
export const QUICK_COMMAND_MS = 10_000;
/** Commands that read a whole copy get this long. A worker that falls silent ends them much sooner. */
export const LONG_COMMAND_MS = 6 * 3600_000;

/** The master's end of one worker's stream. Commands arrive in order, each after the state behind it is stored. */
export class WorkerSession {
  readonly #link: Link;
  readonly #journal: Journal;
  readonly #clock: Clock;
  readonly #pending = new Map<number, Deferred<CommandReply>>();
  #lastId = 0;
  #failure: ShoalError | undefined;

  constructor(link: Link, journal: Journal, clock: Clock) {
    this.#link = link;
    this.#journal = journal;
    this.#clock = clock;
  }

  get open(): boolean {
    return !this.#failure;
  }

  async ask(command: CommandInit, timeoutMs = QUICK_COMMAND_MS): Promise<CommandReply> {
    if (this.#failure) throw this.#failure;
    const id = (this.#lastId = (this.#lastId % 0xffffffff) + 1);
    const bytes = encode('Command', { ...command, id });
    const reply = deferred<CommandReply>();
    this.#pending.set(id, reply);
    this.#journal.afterStored(() => {
      if (this.open) this.#link.send(bytes);
    });
    try {
      return await within(this.#clock, timeoutMs, 'a command to a worker', reply.promise);
    } finally {
      this.#pending.delete(id);
    }
  }

  /** A command is only lost with its stream, and the next stream's welcome makes up for it. */
  tell(command: CommandInit): void {
    this.ask(command).catch(ignore);
  }

  replied(reply: CommandReply): void {
    const pending = this.#pending.get(reply.id);
    if (reply.failure) pending?.reject(fromFailure(reply.failure));
    else pending?.resolve(reply);
  }

  close(error: ShoalError): void {
    if (this.#failure) return;
    this.#failure = error;
    this.#link.close(error);
    for (const pending of this.#pending.values()) pending.reject(error);
  }
}
