import type { Logger } from 'pino';
import { asBuffer } from '#common/control/grpc-channel';
import { hasCode, messageOf } from '#common/errors';
import { encode } from '#common/protocol/messages';
import { systemClock } from '#common/runtime/clock';
import { checkAborted, ignore, sleep, Wakeup } from '#common/runtime/waiting';
import { keys, STATE_FORMAT } from '../state/keys.ts';
import { EtcdStore, hasState, type Prefixes } from './etcd/etcd-store.ts';
import type { Etcd } from './etcd/etcd.ts';
import type { LeaseKeeper } from './etcd/lease-keeper.ts';
import { Mirror } from './etcd/mirror.ts';
import { STATE } from './etcd/transactions.ts';
import type { LeaderRouter } from './leader-router.ts';
import { MASTERS, Roster } from './roster.ts';
import type { SingleStore } from './single-store.ts';

const RETRY_MS = 200;
const CATCH_UP_MS = 30_000;

interface CandidateParts {
  readonly etcd: Etcd;
  readonly leases: LeaseKeeper;
  readonly prefixes: Prefixes;
  readonly self: { readonly node: string; readonly address: string };
  readonly router: LeaderRouter;
  readonly log: Logger;
  readonly single: SingleStore | undefined;
  /** The nodes whose etcd members are running, where the masters run them. */
  readonly runningNodes: () => Promise<string[]>;
  /** Serves from the store until the signal aborts, or the store fails. */
  readonly lead: (store: EtcdStore, signal: AbortSignal) => Promise<void>;
}

/** One master's part in the group, lease after lease: it follows, keeping a copy of the state, until it can lead. */
export class Candidate {
  readonly #parts: CandidateParts;
  readonly #changed = new Wakeup(systemClock);
  #single: SingleStore | undefined;

  constructor(parts: CandidateParts) {
    this.#parts = parts;
    this.#single = parts.single;
  }

  /** Returns once it has stopped, and rejects if this master must not go on. */
  async run(stop: AbortSignal): Promise<void> {
    const { router, log } = this.#parts;
    for (let reported = ''; !stop.aborted; await sleep(systemClock, RETRY_MS, stop).catch(ignore)) {
      try {
        await this.#holdLease(stop, () => (reported = ''));
      } catch (error) {
        if (hasCode(error, 'INVALID_CONFIG', 'UNSUPPORTED')) throw error;
        router.setCutOff(messageOf(error));
        if (!hasCode(error, 'ABORTED') && reported !== messageOf(error))
          log.warn(`out of the group: ${messageOf(error)}`);
        reported = messageOf(error);
      }
    }
  }

  /** Gives false if a single master's state has yet to move into the group by then. */
  carriedOver(timeoutMs: number, signal: AbortSignal): Promise<boolean> {
    return this.#changed.until(() => !this.#single, timeoutMs, signal);
  }

  async #holdLease(stop: AbortSignal, joined: () => void): Promise<void> {
    const { etcd, leases, prefixes, router, self } = this.#parts;
    const lease = await leases.grant();
    const leave = (): void => {
      lease.abandon('the master is stopping');
    };
    stop.addEventListener('abort', leave);
    const group: Mirror = new Mirror(etcd, prefixes.group, () => {
      this.#see(new Roster(group.entries));
    });
    const data = new Mirror(etcd, prefixes.data, this.#changed.notify.bind(this.#changed));
    try {
      checkAborted(stop);
      const record = encode('MasterRecord', {
        ...self,
        format: STATE_FORMAT,
        bringsState: this.#single !== undefined,
      });
      const entry = {
        key: Buffer.from(prefixes.group + MASTERS + self.node),
        value: asBuffer(record),
        lease: lease.id,
      };
      await etcd.repeat((client, options) => client.kv.put(entry, options), lease.signal);
      joined();
      let store: EtcdStore | undefined;
      while (!store) {
        await this.#awaitVacancy(group, data, lease.signal);
        store = await EtcdStore.claim(etcd, prefixes, lease, record);
        if (!store)
          await this.#changed.until(() => router.roster.leader !== undefined, RETRY_MS, lease.signal);
      }
      await this.#takeOver(store, data, lease.signal);
      await this.#parts.lead(store, lease.signal);
    } catch (error) {
      checkAborted(stop);
      throw error;
    } finally {
      stop.removeEventListener('abort', leave);
      group.stop();
      data.stop();
      router.setCutOff(
        lease.signal.aborted ? messageOf(lease.signal.reason) : 'it is joining the others again',
      );
      await lease.revoke();
    }
  }

  #see(roster: Roster): void {
    const { router, log, self } = this.#parts;
    const { leader } = roster;
    if (leader && leader.node !== self.node && leader.node !== router.roster.leader?.node) {
      log.info({ leader: leader.node, address: leader.address }, 'following');
    }
    router.setRoster(roster);
    this.#changed.notify();
  }

  async #awaitVacancy(group: Mirror, data: Mirror, signal: AbortSignal): Promise<void> {
    const { router } = this.#parts;
    const isVacant = (): boolean => Boolean(group.entries && data.entries && !router.roster.leader);
    const isImported = (): boolean => Boolean(this.#single && data.entries && hasState(data.entries));
    for (;;) {
      await this.#changed.until(() => isVacant() || isImported(), CATCH_UP_MS, signal);
      if (isImported()) await this.#retireSingle(data.entries!.get(STATE + keys.state)!);
      if (!isVacant()) continue;
      if (this.#single || hasState(data.entries!) || (await this.#mayBeginEmpty())) return;
      await sleep(systemClock, RETRY_MS, signal);
    }
  }

  /** Not if a running master brings a state, or has yet to say whether it does. */
  async #mayBeginEmpty(): Promise<boolean> {
    const running = await this.#parts.runningNodes();
    const { masters } = this.#parts.router.roster;
    return (
      running.every((node) => masters.some((master) => master.node === node)) &&
      !masters.some(({ bringsState }) => bringsState)
    );
  }

  async #takeOver(store: EtcdStore, data: Mirror, signal: AbortSignal): Promise<void> {
    if (!(await this.#changed.until(() => store.isCurrent(data.entries!), CATCH_UP_MS, signal))) {
      throw new Error('its copy of the state did not catch up with etcd');
    }
    const entries = data.entries!;
    data.stop();
    await store.recover(entries);
    if (!this.#single) return;
    if (!hasState(entries)) await store.write(this.#single.changes);
    await this.#retireSingle(entries.get(STATE + keys.state)!);
  }

  async #retireSingle(groupState: Uint8Array): Promise<void> {
    await this.#single!.retire(groupState);
    this.#single = undefined;
    this.#changed.notify();
    this.#parts.log.info("the single master's state has moved into the group");
  }
}
