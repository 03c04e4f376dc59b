import { fromFailure, hasCode } from '#common/errors';
import type { CommitRequest } from '#common/protocol/messages';
import { abortError, checkAborted, type Deferred, deferred } from '#common/runtime/waiting';
import type { Session } from './session.ts';

/** More would fit in a request, but with several calls the master works on one while the next is being made. */
const MAX_COMMITS = 128;

type Commit = Omit<CommitRequest, 'shuffle'>;

interface Waiting {
  readonly commit: Commit;
  readonly signal: AbortSignal;
  readonly won: Deferred<boolean>;
}

/** Sends one shuffle's commits to the master. Those of one turn of the event loop share a call. */
export class Committer {
  readonly #session: Pick<Session, 'master' | 'clock'>;
  readonly #shuffle: string;
  readonly #waiting: Waiting[] = [];

  constructor(session: Pick<Session, 'master' | 'clock'>, shuffle: string) {
    this.#session = session;
    this.#shuffle = shuffle;
  }

  /** Says whether the attempt has won. */
  async commit(commit: Commit, signal: AbortSignal): Promise<boolean> {
    checkAborted(signal);
    const won = deferred<boolean>();
    if (this.#waiting.push({ commit, signal, won }) === 1)
      this.#session.clock.nextTurn(() => this.#sendAll());
    const onAbort = (): void => won.reject(abortError(signal));
    signal.addEventListener('abort', onAbort);
    try {
      return await won.promise;
    } finally {
      signal.removeEventListener('abort', onAbort);
    }
  }

  #sendAll(): void {
    const all = this.#waiting.splice(0).filter(({ signal }) => !signal.aborted);
    for (let from = 0; from < all.length; from += MAX_COMMITS) {
      const some = all.slice(from, from + MAX_COMMITS);
      if (some.length === 1) this.#sendOne(some[0]!);
      else void this.#sendMany(some);
    }
  }

  #sendOne({ commit, signal, won }: Waiting): void {
    this.#session.master
      .call('Commit', { ...commit, shuffle: this.#shuffle }, { signal })
      .then((reply) => won.resolve(reply.won), won.reject);
  }

  async #sendMany(some: readonly Waiting[]): Promise<void> {
    // The call is repeated for as long as anyone waits for it.
    const unwanted = new AbortController();
    let waiting = some.length;
    const left = (): void => void (--waiting === 0 && unwanted.abort());
    for (const { won } of some) won.promise.catch(left);
    try {
      const request = { shuffle: this.#shuffle, commits: some.map(({ commit }) => commit) };
      const { results } = await this.#session.master.call('CommitMany', request, { signal: unwanted.signal });
      for (const [at, { won }] of some.entries()) {
        const result = results[at]!;
        if (result.failure) won.reject(fromFailure(result.failure));
        else won.resolve(result.won);
      }
    } catch (error) {
      // A master that has yet to be upgraded takes them one by one.
      if (hasCode(error, 'UNSUPPORTED')) some.forEach((one) => this.#sendOne(one));
      else for (const { won } of some) won.reject(error as Error);
    }
  }
}
