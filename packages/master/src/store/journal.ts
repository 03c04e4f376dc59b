import { messageOf, ShoalError } from '#common/errors';
import { deferred } from '#common/runtime/waiting';
import type { Change, KeyValueStore } from './key-value-store.ts';

/**
 * Writes the state's changes to the store. Those of one synchronous step share an atomic write, as do all
 * that gather while a write is under way. Nothing may leave the master before the changes behind it are stored.
 */
export class Journal {
  readonly #store: KeyValueStore;
  readonly #failure = deferred<never>();
  #changes: Change[] = [];
  #actions: (() => void)[] = [];
  #writing = false;

  constructor(store: KeyValueStore) {
    this.#store = store;
  }

  /** Rejects if a write fails. Memory is then ahead of the store, so the master must stop. */
  get failed(): Promise<never> {
    return this.#failure.promise;
  }

  record(change: Change): void {
    this.#changes.push(change);
    this.#drainSoon();
  }

  /** Runs once everything recorded so far is stored, and is known to be the latest. Actions run in the order given. */
  afterStored(action: () => void): void {
    if (this.#store.confirm) this.#drainSoon();
    if (this.#writing) this.#actions.push(action);
    else action();
  }

  /** After a failure it never resolves: callers see the master go away, and retry. */
  stored(): Promise<void> {
    return new Promise((resolve) => {
      this.afterStored(resolve);
    });
  }

  #drainSoon(): void {
    if (this.#writing) return;
    this.#writing = true;
    Promise.resolve()
      .then(() => this.#drain())
      .catch((cause: unknown) => {
        const message = `the master cannot write its store: ${messageOf(cause)}`;
        this.#failure.reject(new ShoalError('INTERNAL', message, { cause }));
      });
  }

  async #drain(): Promise<void> {
    while (this.#changes.length > 0 || this.#actions.length > 0) {
      const [changes, actions] = [this.#changes, this.#actions];
      [this.#changes, this.#actions] = [[], []];
      if (changes.length > 0) await this.#store.write(changes);
      else if (this.#store.confirm) await this.#store.confirm();
      for (const action of actions) action();
    }
    this.#writing = false;
  }
}
