import { getOrAdd, sum } from '#common/collections';
import { MIB } from '#common/protocol/limits';
import type { Allowance, ShuffleUsage } from '#common/protocol/messages';
import { describeBytes, quotaExceeded } from '#common/quota';
import type { Clock } from '#common/runtime/clock';
import { UNLIMITED } from '#common/settings/security-keys';
import type { StoredShuffle } from '../storage/stored-shuffle.ts';

/** Other workers were offered the same room, so the master hears as soon as this share of it is taken. */
const REPORT_AT = 1 / 16;
const MAX_UNREPORTED_BYTES = 16 * MIB;
/** A push that finds no room is refused only after the master has had this long to send what others have freed. */
const ASK_MS = 300;
/** An answer that is older than this is asked for again. */
const ANSWER_MS = 2000;

/** One application on this worker: what it holds, and how much more its quotas allow. */
export class Account {
  readonly application: string;
  /** Who gets a fair share: the user, or in an open cluster the application. */
  readonly tenant: string;
  partitionCap = UNLIMITED;
  /** With what was last reported of each. */
  readonly #shuffles = new Map<StoredShuffle, ShuffleUsage | undefined>();
  readonly #clock: Clock;
  readonly #report: (usage: ShuffleUsage[]) => void;
  #quota: Pick<Allowance, 'holder' | 'quotaBytes'> | undefined;
  #roomBytes = Infinity;
  /** What may be taken before the next report. */
  #untilReportBytes = Infinity;
  #askedAt = -Infinity;

  constructor(application: string, user: string, clock: Clock, report: (usage: ShuffleUsage[]) => void) {
    this.#clock = clock;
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
    this.#roomBytes = this.#quota
      ? allowance.ceilingBytes - sum(this.#shuffles.keys(), (one) => one.countedBytes)
      : Infinity;
    this.#setNextReport();
  }

  /** Throws if there is no room for `bytes` of all copies. Gives false while the master is asked whether there is. */
  checkRoom(bytes: number): boolean {
    if (!this.#quota || bytes <= this.#roomBytes) return true;
    const now = this.#clock.now();
    if (now - this.#askedAt > ANSWER_MS) this.#askedAt = now;
    this.#report(this.changes(true));
    if (now - this.#askedAt < ASK_MS) return false;
    const { holder, quotaBytes } = this.#quota;
    const [limit, used, wanted] = [quotaBytes, quotaBytes - this.#roomBytes, bytes].map(describeBytes);
    throw quotaExceeded(holder, 'stored bytes', limit!, used!, wanted);
  }

  took(countedBytes: number, occupiedBytes: number): void {
    this.#roomBytes -= countedBytes;
    this.#untilReportBytes -= occupiedBytes;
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
    this.#report(this.changes(false));
  }

  /** What is to be reported, which then counts as reported. */
  changes(all: boolean): ShuffleUsage[] {
    const usage: ShuffleUsage[] = [];
    for (const [shuffle, reported] of this.#shuffles) {
      const [bytes, occupiedBytes] = [
        shuffle.countedBytes,
        shuffle.copies.size > 0 ? shuffle.occupiedBytes : 0,
      ];
      if (all || bytes !== reported?.bytes || occupiedBytes !== reported.occupiedBytes) {
        usage.push({ shuffle: shuffle.id, store: shuffle.store.id, bytes, occupiedBytes });
        this.#shuffles.set(shuffle, usage.at(-1));
      }
      if (shuffle.copies.size === 0) this.#shuffles.delete(shuffle);
    }
    return usage;
  }

  #setNextReport(): void {
    this.#untilReportBytes = Math.min(this.#roomBytes * REPORT_AT, MAX_UNREPORTED_BYTES);
  }
}

/** The accounts of the applications that have shuffles here. */
export class Accounts {
  /** Sends usage to the master. */
  report: (usage: ShuffleUsage[]) => void = () => undefined;
  readonly #accounts = new Map<string, Account>();
  readonly #clock: Clock;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  enrol(shuffle: StoredShuffle, application: string, user: string): void {
    const open = (): Account =>
      new Account(application, user, this.#clock, (usage) => {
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
