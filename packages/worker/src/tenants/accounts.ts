import { getOrAdd, sum } from '#common/collections';
import { MIB } from '#common/protocol/limits';
import type { Allowance, ShuffleUsage } from '#common/protocol/messages';
import { describeBytes, quotaExceeded } from '#common/quota';
import type { Clock } from '#common/runtime/clock';
import { UNLIMITED } from '#common/settings/security-keys';
import type { Copy, Incoming, Storage } from '../storage/index.ts';
import { fitsCap } from './partition-cap.ts';
import { SetbackTally } from './setback-tally.ts';

/** Other workers were offered the same room, so the master hears as soon as this share of it is taken. */
const REPORT_AT = 1 / 16;
const MAX_UNREPORTED_BYTES = 16 * MIB;
/** A push that finds no room is refused only after the master has had this long to send what others have freed. */
const ASK_MS = 300;
/** An answer that is older than this is asked for again. */
const ANSWER_MS = 2000;

interface AccountParts {
  readonly storage: Storage;
  readonly clock: Clock;
  /** Sends usage to the master. */
  readonly report: (usage: ShuffleUsage[]) => void;
}

/** An account is one application on this worker: what it holds, and how much more its quotas allow. */
export class Account {
  readonly application: string;
  /** The tenant gets a fair share. It is the user, or in an open cluster the application. */
  readonly tenant: string;
  readonly #parts: AccountParts;
  /** Each shuffle has the usage that was last reported of it, by store. */
  readonly #shuffles = new Map<string, Map<string, ShuffleUsage>>();
  readonly #tallies = new Map<string, SetbackTally>();
  readonly #carried = new WeakMap<Copy, readonly number[]>();
  #partitionCap = UNLIMITED;
  #quota: Pick<Allowance, 'holder' | 'quotaBytes'> | undefined;
  #roomBytes = Infinity;
  #untilReportBytes = Infinity;
  #askedAt = -Infinity;

  constructor(application: string, user: string, parts: AccountParts) {
    this.application = application;
    this.tenant = user || application;
    this.#parts = parts;
  }

  get empty(): boolean {
    return this.#shuffles.size === 0;
  }

  register(shuffle: string): void {
    this.#shuffles.set(shuffle, new Map());
    this.#tallies.set(shuffle, new SetbackTally(this.#parts.clock));
  }

  tallyOf(shuffle: string): SetbackTally | undefined {
    return this.#tallies.get(shuffle);
  }

  /** The copy's partitions hold these bytes in earlier epochs. */
  carry(copy: Copy, bytes: readonly number[]): void {
    this.#carried.set(copy, bytes);
  }

  allow(allowance: Allowance): void {
    const heldOf = (shuffle: string): number => sum(this.#parts.storage.usage(shuffle), ({ bytes }) => bytes);
    this.#partitionCap = allowance.partitionBytes;
    this.#quota = allowance.quotaBytes === UNLIMITED ? undefined : allowance;
    this.#roomBytes = this.#quota ? allowance.ceilingBytes - sum(this.#shuffles.keys(), heldOf) : Infinity;
    this.#setNextReport();
  }

  /** Counts new batches of one attempt toward the quotas. Past one it throws, or gives false until that is certain. */
  charge(copy: Copy, attempt: number, { map, batches }: Incoming): boolean {
    const { second, peer } = copy.role!;
    const sizeBytes = batches.totalBytes();
    const copies = second || peer ? 2 : 1;
    const costBytes = copy.counted.costOf(map, attempt, sizeBytes) * copies;
    // What the first copy has taken, the second must take too.
    if (!second && !this.#hasRoom(costBytes)) return false;
    const isCapped = !second && this.#partitionCap !== UNLIMITED && copy.counted.includes(map, attempt);
    if (isCapped && !fitsCap(this.#parts.storage, copy, batches, this.#partitionCap, this.#carried.get(copy)))
      return false;
    this.#roomBytes -= costBytes;
    this.#untilReportBytes -= sizeBytes * copies;
    return true;
  }

  /** An attempt was discarded, and its retry may need the room at once. */
  freed(): void {
    this.#askedAt = -Infinity;
    this.#untilReportBytes = 0;
    this.reportIfDue();
  }

  reportIfDue(): void {
    if (!this.#quota || this.#untilReportBytes > 0) return;
    this.#setNextReport();
    this.#parts.report(this.changes(false));
  }

  /** Gives what is to be reported, which then counts as reported. `gone` hears of each shuffle that has left. */
  changes(all: boolean, gone?: (shuffle: string) => void): ShuffleUsage[] {
    const changes: ShuffleUsage[] = [];
    for (const [shuffle, reported] of this.#shuffles) {
      const now = new Map(this.#parts.storage.usage(shuffle).map((usage) => [usage.store, usage]));
      const { setbacks, isNew } = this.#tallies.get(shuffle)!.report();
      const stores = new Set([...now.keys(), ...reported.keys()]);
      // A shuffle may come and go between two reports.
      if (stores.size === 0 && isNew) stores.add('');
      for (const store of stores) {
        const usage = now.get(store) ?? { shuffle, store, bytes: 0, occupiedBytes: 0, setbacks };
        const before = reported.get(store);
        if (all || isNew || usage.bytes !== before?.bytes || usage.occupiedBytes !== before.occupiedBytes)
          changes.push({ ...usage, setbacks });
      }
      this.#shuffles.set(shuffle, now);
      if (now.size > 0 || !gone) continue;
      this.#shuffles.delete(shuffle);
      this.#tallies.delete(shuffle);
      gone(shuffle);
    }
    return changes;
  }

  /** Throws if there is no room for `bytes` of all copies. Gives false while the master is asked whether there is. */
  #hasRoom(bytes: number): boolean {
    if (!this.#quota || bytes <= this.#roomBytes) return true;
    const now = this.#parts.clock.now();
    if (now - this.#askedAt > ANSWER_MS) this.#askedAt = now;
    this.#parts.report(this.changes(true));
    if (now - this.#askedAt < ASK_MS) return false;
    const { holder, quotaBytes } = this.#quota;
    const [limit, used, wanted] = [quotaBytes, quotaBytes - this.#roomBytes, bytes].map(describeBytes);
    throw quotaExceeded(holder, 'stored bytes', limit!, used!, wanted);
  }

  #setNextReport(): void {
    this.#untilReportBytes = Math.min(this.#roomBytes * REPORT_AT, MAX_UNREPORTED_BYTES);
  }
}

/** Keeps the accounts of the applications that have shuffles here. */
export class Accounts {
  readonly #parts: AccountParts;
  readonly #byApplication = new Map<string, Account>();
  readonly #byShuffle = new Map<string, Account>();

  constructor(parts: AccountParts) {
    this.#parts = parts;
  }

  /** A shuffle that was found on disk has none until the master names its owner. */
  of(shuffle: string): Account | undefined {
    return this.#byShuffle.get(shuffle);
  }

  register(shuffle: string, application: string, user: string): void {
    if (this.#byShuffle.has(shuffle)) return;
    const account = getOrAdd(
      this.#byApplication,
      application,
      () => new Account(application, user, this.#parts),
    );
    account.register(shuffle);
    this.#byShuffle.set(shuffle, account);
  }

  allow(allowances: readonly Allowance[]): void {
    for (const allowance of allowances) this.#byApplication.get(allowance.application)?.allow(allowance);
  }

  /** A master keeps usage only in memory, so a new stream needs `all`. */
  changes(all: boolean): ShuffleUsage[] {
    return [...this.#byApplication.values()].flatMap((account) => {
      const usage = account.changes(all, (shuffle) => this.#byShuffle.delete(shuffle));
      if (account.empty) this.#byApplication.delete(account.application);
      return usage;
    });
  }
}
