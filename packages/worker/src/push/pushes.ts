import { groupBy } from '#common/collections';
import type { Destination } from '#common/data/frame-reader';
import { hasCode, ShoalError } from '#common/errors';
import { checkAttempt } from '#common/protocol/ids';
import type { Discard, Endpoint, Push, Section, SectionResult } from '#common/protocol/messages';
import type { WorkerMetrics } from '../metrics.ts';
import type { Forwarder } from '../replication/forwarder.ts';
import type { Call } from '../server/served-connection.ts';
import type { Copy, Incoming, Reservation, Storage } from '../storage/index.ts';
import type { Accounts } from '../tenants/accounts.ts';
import type { Pacer } from '../tenants/pacer.ts';
import type { SetbackTally } from '../tenants/setback-tally.ts';
import { anotherMap, checkPush, SectionReader } from './push-checks.ts';

/** A flush usually frees room within this time, and a pause is much cheaper than having everything resent. */
const ROOM_WAIT_MS = 500;

const STORED: SectionResult = { outcome: 'STORED', detail: '' };
const closed = (detail: string): SectionResult => ({ outcome: 'CLOSED', detail });
const busy = (detail: string): SectionResult => ({ outcome: 'BUSY', detail });

/** A section has a reservation only if nothing refused it before its bytes came, and a peer once it is appended. */
interface PendingSection {
  readonly section: Section;
  /** This is the attempt's id. */
  readonly id: Buffer;
  readonly copy: Copy | undefined;
  result: SectionResult | undefined;
  reservation?: Reservation | undefined;
  peer?: Endpoint | null;
}

interface PushParts {
  readonly storage: Storage;
  readonly accounts: Accounts;
  readonly forwarder: Pick<Forwarder, 'forward'>;
  readonly pacer: Pacer;
  readonly metrics: WorkerMetrics;
  readonly maxLocationBytes: () => number;
}

/** Receives pushes into the pool, checks them, and acknowledges each section once every copy holds it. */
export class Pushes {
  readonly #parts: PushParts;
  readonly #reader = new SectionReader();

  constructor(parts: PushParts) {
    this.#parts = parts;
  }

  begin(push: Push, call: Call, forwarded: boolean): Destination | Promise<Destination> {
    checkPush(push, call.head.payloadBytes);
    // Forwarded pushes of all tenants share a connection, and were paced by the first copy.
    const account = forwarded ? undefined : this.#parts.accounts.of(push.shuffle);
    const turn = account && this.#parts.pacer.admit(account.tenant, call.head.payloadBytes);
    return turn
      ? turn.then(() => this.#receive(push, call, forwarded)).catch(call.skip)
      : this.#receive(push, call, forwarded);
  }

  discard({ shuffle, attempt }: Discard): void {
    checkAttempt(attempt);
    this.#parts.storage.discard(shuffle, Buffer.from(attempt, 'hex'));
    this.#parts.accounts.of(shuffle)?.freed();
  }

  #receive(push: Push, call: Call, forwarded: boolean): Destination | Promise<Destination> {
    const finish = this.#parts.metrics.pushes();
    const id = Buffer.from(push.attempt, 'hex');
    const pending = push.sections.map((section) => this.#admit(push.shuffle, id, section, forwarded));
    const release = (): void => pending.forEach(({ reservation }) => reservation?.release());
    const destination = (): Destination => ({
      parts: pending.map(({ reservation, section }) => reservation?.bytes ?? section.sizeBytes),
      abandoned: release,
      arrived: () => {
        this.#store(push, pending, forwarded)
          .finally(release)
          .then((results) => {
            finish();
            return call.reply('push', { results });
          })
          .catch(call.fail.bind(call));
      },
    });
    const waits = pending.flatMap((one) => this.#reserve(one, forwarded) ?? []);
    return waits.length === 0 ? destination() : Promise.all(waits).then(destination);
  }

  #admit(shuffle: string, id: Buffer, section: Section, forwarded: boolean): PendingSection {
    const { storage } = this.#parts;
    const copy = storage.find({ shuffle, range: section.range, epoch: section.epoch, store: section.store });
    if (copy && section.sizeBytes > storage.maxReservationBytes) {
      throw new ShoalError(
        'LIMIT_EXCEEDED',
        `a push of ${section.sizeBytes} bytes is more than the ${storage.maxReservationBytes} that this worker's ` +
          'pool takes: lower rss.push.data.buffer.size, or raise rss.worker.flush.queue.capacity',
      );
    }
    return { section, id, copy, result: this.#refusal(copy, id, section, forwarded) };
  }

  #refusal(
    copy: Copy | undefined,
    id: Buffer,
    section: Section,
    forwarded: boolean,
  ): SectionResult | undefined {
    if (!copy || copy.dropped) return closed('the location has moved, or was deleted');
    if (copy.role?.second !== forwarded) return closed('the location is sealed');
    if (!forwarded && copy.streams.sizeBytes >= this.#parts.maxLocationBytes())
      return closed('the location has its full size');
    if (section.position > copy.streams.lengthOf(copy.attempts.find(id)))
      return { outcome: 'GAP', detail: '' };
    const { storage } = this.#parts;
    const refusal = storage.refusal(copy, section.sizeBytes);
    if (refusal === undefined) return undefined;
    // With the tier on, it is the master that moves writers on, and only if there is room elsewhere.
    if (!storage.willHaveRoom(copy)) return closed(refusal);
    this.#tallyOf(copy)?.turnedAway('diskWaitMs');
    return busy(refusal);
  }

  #tallyOf({ key: { shuffle } }: Copy): SetbackTally | undefined {
    return this.#parts.accounts.of(shuffle)?.tallyOf(shuffle);
  }

  /** Gives a promise only if the section has to wait. */
  #reserve(pending: PendingSection, replica: boolean): Promise<void> | undefined {
    const { storage, accounts, metrics } = this.#parts;
    const { copy, section, result } = pending;
    if (result || !copy) return undefined;
    const settle = (reservation: Reservation | undefined): undefined => {
      pending.reservation = reservation;
      if (reservation) return;
      pending.result = busy(`the pool of ${copy.place} is full`);
      this.#tallyOf(copy)?.turnedAway('memoryWaitMs');
    };
    const request = { sizeBytes: section.sizeBytes, replica, tenant: accounts.of(copy.key.shuffle)?.tenant };
    const room = storage.reserve(copy, request, ROOM_WAIT_MS);
    if (!(room instanceof Promise)) return settle(room);
    return room.then(settle).then(metrics.poolWaits()).then(this.#tallyOf(copy)?.waitsForMemory());
  }

  async #store(push: Push, pending: PendingSection[], forwarded: boolean): Promise<SectionResult[]> {
    const { forwarder, metrics } = this.#parts;
    for (const one of pending) one.result ??= this.#append(one, forwarded);

    const onward = pending.filter(({ peer }) => peer);
    const forwards = [...groupBy(onward, ({ peer }) => peer!.incarnation).values()].map(async (group) => {
      const sections = group.map(({ section, peer }) => ({ ...section, store: peer!.store }));
      const payload = group.map(({ reservation }) => reservation!.bytes);
      const results = await forwarder.forward(group[0]!.peer!, { ...push, sections }, payload);
      group.forEach((one, index) => (one.result = results[index]));
    });
    if (forwards.length > 0) await Promise.all(forwards);

    const results = pending.map(({ result }) => result!);
    for (const { outcome } of results)
      if (outcome !== 'STORED') metrics.refusals.inc({ reason: outcome.toLowerCase() });
    return results;
  }

  /** This is one synchronous step from "still open?" to the append, so that nothing is acknowledged after a seal. */
  #append(pending: PendingSection, forwarded: boolean): SectionResult {
    const { storage, accounts, metrics } = this.#parts;
    const { section, id, reservation } = pending;
    const refusal = this.#refusal(pending.copy, id, section, forwarded);
    if (refusal) return refusal;
    const copy = pending.copy!;
    const congestion = storage.congestion(copy);
    const tally = this.#tallyOf(copy);
    if (congestion) {
      tally?.turnedAway('memoryWaitMs');
      return busy(congestion);
    }
    const attempt = copy.attempts.find(id);
    const length = copy.streams.lengthOf(attempt);
    const fresh = this.#reader.read(
      copy,
      id,
      reservation!.bytes,
      section.bundleCrc,
      length - section.position,
    );
    if (!fresh) return { outcome: 'CORRUPT', detail: 'a batch failed its checksum' };
    if (attempt >= 0 && copy.attempts.mapOf(attempt) !== fresh.map) throw anotherMap();
    storage.checkRoom(copy, attempt);

    if (fresh.batches.length > 0 && !this.#charge(copy, attempt, fresh))
      return busy('its quotas are being checked');
    storage.append(copy, fresh, length, reservation!);
    tally?.stored(fresh.map, attempt < 0 && copy.attempts.find(id) >= 0);
    accounts.of(copy.key.shuffle)?.reportIfDue();
    pending.peer = copy.role!.peer;
    metrics.pushedBytes.inc({ copy: forwarded ? 'second' : 'first' }, section.sizeBytes);
    return STORED;
  }

  /** Gives false while the quotas are being checked. */
  #charge(copy: Copy, attempt: number, fresh: Incoming): boolean {
    try {
      if (this.#parts.accounts.of(copy.key.shuffle)?.charge(copy, attempt, fresh) !== false) return true;
    } catch (error) {
      if (hasCode(error, 'LIMIT_EXCEEDED')) this.#tallyOf(copy)?.refusedByQuota();
      throw error;
    }
    this.#tallyOf(copy)?.turnedAway('quotaWaitMs');
    return false;
  }
}
