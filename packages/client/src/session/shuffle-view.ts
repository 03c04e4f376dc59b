import { setMaxListeners } from 'node:events';
import { getOrAdd } from '#common/collections';
import { ShoalError } from '#common/errors';
import type { ShuffleShape, WatchShuffleReply } from '#common/protocol/messages';
import { coalesce, ignore } from '#common/runtime/waiting';
import { Committer } from './committer.ts';
import { DamageChecks } from './damage-checks.ts';
import { Reviver } from './reviver.ts';
import type { Session } from './session.ts';
import { Shared } from './shared.ts';
import { ShuffleLayout } from './shuffle-layout.ts';
import { Winners } from './winners.ts';

const POLL_MS = 10_000;
const QUICK_CALL_MS = 1000;

/** Follows one shuffle's winners and layout at the master, with calls that all its users in this process share. */
export class ShuffleView {
  readonly session: Session;
  readonly shape: ShuffleShape;
  readonly winners = new Winners();
  readonly layout: ShuffleLayout;
  readonly reviver: Reviver;
  readonly damage: DamageChecks;
  readonly committer: Committer;
  maps: number | undefined;
  generation = 0;
  /** Resolves when the view is at least as new as the moment of the call. */
  readonly refresh = coalesce(() => this.#watch(0));
  /** Refreshes the view, but does not wait for a master that is away. */
  readonly tryRefresh = coalesce(async () => {
    const options = { signal: this.#closed.signal, timeoutMs: QUICK_CALL_MS };
    await this.#applyChanges((request) =>
      this.session.master.callOnce('WatchShuffle', request, options),
    ).catch(ignore);
  });
  readonly #closed = new AbortController();
  #polling: Promise<void> | undefined;

  constructor(session: Session, shape: ShuffleShape) {
    this.session = session;
    this.shape = shape;
    const { signal } = this.#closed;
    setMaxListeners(0, signal);
    this.layout = new ShuffleLayout(shape, session.place);
    this.reviver = new Reviver(session, shape.id, this.layout, signal);
    this.committer = new Committer(session, shape.id);
    this.damage = new DamageChecks(session, shape.id, signal);
  }

  /** Resolves when a map has committed or the shuffle is sealed, or after a while. */
  awaitChange(): Promise<void> {
    return (this.#polling ??= this.#watch(POLL_MS).finally(() => (this.#polling = undefined)));
  }

  close(): void {
    this.#closed.abort(new ShoalError('CLOSED', `shuffle ${this.shape.id} is closed`));
  }

  #watch(waitMs: number): Promise<void> {
    const options = { signal: this.#closed.signal, workMs: waitMs };
    return this.#applyChanges((request) =>
      this.session.master.call('WatchShuffle', { ...request, waitMs }, options),
    );
  }

  async #applyChanges(ask: (request: object) => Promise<WatchShuffleReply>): Promise<void> {
    for (let more = true; more;) {
      const { layout, winners, maps } = this;
      const winnersFrom = winners.length;
      const reply = await ask({
        shuffle: this.shape.id,
        winnersFrom,
        columns: true,
        layoutVersion: layout.version,
        sealed: maps !== undefined,
        avoid: this.session.avoided.workers(layout),
      });
      layout.update(reply.layout);
      winners.extend(winnersFrom, reply);
      this.maps ??= reply.maps;
      more = reply.more;
      // The generation must not run ahead of the winners that raised it.
      if (!more) this.generation = Math.max(this.generation, reply.generation);
    }
  }
}

const views = new WeakMap<Session, Shared<ShuffleView>>();

/** Gives the view that all of a session's attachments to this shuffle share. */
export function acquireView(
  session: Session,
  shape: ShuffleShape,
): { value: ShuffleView; release: () => void } {
  return getOrAdd(views, session, () => new Shared()).acquire(
    shape.id,
    () => new ShuffleView(session, shape),
  );
}
