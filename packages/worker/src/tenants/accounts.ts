import { getOrAdd, sum } from '#common/collections';
import { MIB } from '#common/protocol/limits';
import type { Allowance, ShuffleUsage } from '#common/protocol/messages';
import { describeBytes, quotaExceeded } from '#common/quota';
import { UNLIMITED } from '#common/settings/security-keys';
import type { StoredShuffle } from '../storage/stored-shuffle.ts';

/** Other workers were offered the same room, so the master hears as soon as this share of it is taken. */
const REPORT_AT = 1 / 16;
const MAX_UNREPORTED_BYTES = 16 * MIB;

/** One application on this worker: what it holds, and how much more its quotas allow. */
export class Account {
  readonly application: string;
  /** Who gets a fair share: the user, or in an open cluster the application. */
  readonly tenant: string;
  partitionCap = UNLIMITED;
  /** With the bytes last reported for each. */
  readonly #shuffles = new Map<StoredShuffle, number | undefined>();
  readonly #report: (usage: ShuffleUsage[]) => void;
  #quota: Pick<Allowance, 'holder' | 'quotaBytes'> | undefined;
  #roomBytes = Infinity;
  #reportAtRoom = -Infinity;

  constructor(application: string, user: string, report: (usage: ShuffleUsage[]) => void) {
    this.application = application;
    this.tenant = user || application;
    this.#report = report;
  }

  get empty(): boolean {
    return this.#shuffles.size === 0;
  }

  enrol(shuffle: StoredShuffle): void {
    shuffle.account = this;
    this.#shuffles.set(shuffle, undefined);
  }

  allow(allowance: Allowance): void {
    this.partitionCap = allowance.partitionBytes;
    this.#quota = allowance.quotaBytes === UNLIMITED ? undefined : allowance;
    this.#roomBytes = this.#quota ? allowance.ceilingBytes - sum(this.#shuffles.keys(), heldBytes) : Infinity;
    this.#setNextReport();
  }

  /** `bytes` counts every copy. */
  checkRoom(bytes: number): void {
    if (!this.#quota || bytes <= this.#roomBytes) return;
    // The answer may bring room that others have freed.
    this.#report(this.changes(true));
    const { holder, quotaBytes } = this.#quota;
    const [limit, used, wanted] = [quotaBytes, quotaBytes - this.#roomBytes, bytes].map(describeBytes);
    throw quotaExceeded(holder, 'stored bytes', limit!, used!, wanted);
  }

  took(bytes: number): void {
    this.#roomBytes -= bytes;
    if (!this.#quota || this.#roomBytes > this.#reportAtRoom) return;
    this.#setNextReport();
    this.#report(this.changes(false));
  }

  /** What is to be reported, which then counts as reported. */
  changes(all: boolean): ShuffleUsage[] {
    const usage: ShuffleUsage[] = [];
    for (const [shuffle, reported] of this.#shuffles) {
      const bytes = heldBytes(shuffle);
      if (all || bytes !== reported) usage.push({ shuffle: shuffle.id, store: shuffle.store.id, bytes });
      if (shuffle.copies.size > 0) this.#shuffles.set(shuffle, bytes);
      else this.#shuffles.delete(shuffle);
    }
    return usage;
  }

  #setNextReport(): void {
    this.#reportAtRoom = this.#roomBytes - Math.min(this.#roomBytes * REPORT_AT, MAX_UNREPORTED_BYTES);
  }
}

function heldBytes({ copies, storedBytes }: StoredShuffle): number {
  return copies.size > 0 ? storedBytes : 0;
}

/** The accounts of the applications that have shuffles here. */
export class Accounts {
  /** Sends usage to the master. */
  report: (usage: ShuffleUsage[]) => void = () => undefined;
  readonly #accounts = new Map<string, Account>();

  enrol(shuffle: StoredShuffle, application: string, user: string): void {
    const open = (): Account =>
      new Account(application, user, (usage) => {
        this.report(usage);
      });
    if (!shuffle.account) getOrAdd(this.#accounts, application, open).enrol(shuffle);
  }

  allow(allowances: readonly Allowance[]): void {
    for (const allowance of allowances) this.#accounts.get(allowance.application)?.allow(allowance);
  }

  /** A master keeps usage only in memory, so a new stream needs `all`. */
  changes(all: boolean): ShuffleUsage[] {
    return [...this.#accounts.values()].flatMap((account) => {
      const usage = account.changes(all);
      if (account.empty) this.#accounts.delete(account.application);
      return usage;
    });
  }
}
