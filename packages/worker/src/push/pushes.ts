import { groupBy, sum } from '#common/collections';
import type { Landing } from '#common/data/frame-reader';
import { ShoalError } from '#common/errors';
import { type Batch, readBatches } from '#common/protocol/batch';
import type { Discard, Endpoint, Push, Section, SectionResult } from '#common/protocol/messages';
import type { LiveSettings } from '#common/settings/live';
import type { WorkerMetrics } from '../metrics.ts';
import type { Lease } from '../pool/arena.ts';
import type { Call } from '../server/served-connection.ts';
import type { Copy } from '../storage/copy.ts';
import type { Storage } from '../storage/storage.ts';
import type { Pacer } from '../tenants/pacer.ts';
import { countPartitions } from '../tenants/partition-cap.ts';
import type { Forwarder } from './forwarder.ts';
import { checkAttempts, checkBatch, checkPush } from './push-checks.ts';

/** A flush usually frees room within this time, and a pause is much cheaper than having everything resent. */
const ROOM_WAIT_MS = 500;

const STORED: SectionResult = { outcome: 'STORED', detail: '' };

/** One section on its way through. It has a lease only while nothing has refused it. */
interface Passage {
  readonly section: Section;
  readonly copy: Copy | undefined;
  result: SectionResult | undefined;
  lease: Lease | undefined;
  peer: Endpoint | undefined;
}

interface PushParts {
  readonly storage: Storage;
  readonly forwarder: Forwarder;
  readonly pacer: Pacer;
  readonly metrics: WorkerMetrics;
  readonly live: LiveSettings;
}

/** Receives pushes into the pool, checks them, and acknowledges each section once every copy holds it. */
export class Pushes {
  readonly #parts: PushParts;

  constructor(parts: PushParts) {
    this.#parts = parts;
  }

  begin(push: Push, call: Call, forwarded: boolean): Landing | Promise<Landing> {
    checkPush(push, call.head.payloadBytes);
    // Forwarded pushes of all tenants share a connection, and were paced by the first copy.
    const [holder] = forwarded ? [] : this.#parts.storage.holdersOf(push.shuffle);
    const turn = holder && this.#parts.pacer.admit(holder.tenant, call.head.payloadBytes);
    return turn
      ? turn.then(() => this.#receive(push, call, forwarded)).catch(call.skip)
      : this.#receive(push, call, forwarded);
  }

  #receive(push: Push, call: Call, forwarded: boolean): Landing | Promise<Landing> {
    const finish = this.#parts.metrics.pushes();
    const passages = push.sections.map((section) => this.#admit(push, section, forwarded));
    const release = (): void => {
      for (const { lease } of passages) lease?.release();
    };
    const land = (): Landing => ({
      parts: passages.map(({ lease, section }) => lease?.bytes ?? section.sizeBytes),
      abandoned: release,
      arrived: () => {
        this.#store(push, passages, forwarded)
          .finally(release)
          .then((results) => {
            finish();
            return call.reply('push', { results });
          }, call.fail.bind(call))
          .catch(call.fail.bind(call));
      },
    });

    const waits = passages.flatMap((passage) => this.#claimRoom(passage, forwarded) ?? []);
    return waits.length === 0 ? land() : Promise.all(waits).then(land);
  }

  discard({ shuffle, attempt }: Discard): void {
    const holders = this.#parts.storage.holdersOf(shuffle);
    for (const holder of holders) holder.discard(attempt);
    holders[0]?.account?.freed();
  }

  #admit({ shuffle, attempt }: Push, section: Section, forwarded: boolean): Passage {
    const copy = this.#parts.storage.find({ ...section, shuffle });
    const limit = copy?.shuffle.store.arena.maxLeaseBytes ?? Infinity;
    if (section.sizeBytes > limit) {
      throw new ShoalError(
        'LIMIT_EXCEEDED',
        `a push of ${section.sizeBytes} bytes is more than the ${limit} that this worker's pool takes: lower ` +
          'rss.push.data.buffer.size, or raise rss.worker.flush.queue.capacity',
      );
    }
    const result = this.#refusal(copy, attempt, section, forwarded);
    return { section, copy, result, lease: undefined, peer: undefined };
  }

  #refusal(
    copy: Copy | undefined,
    attempt: string,
    section: Section,
    forwarded: boolean,
  ): SectionResult | undefined {
    const closed = (detail: string): SectionResult => ({ outcome: 'CLOSED', detail });
    if (!copy || copy.dropped) return closed('the location has moved, or was deleted');
    if (copy.intake?.second !== forwarded) return closed('the location is sealed');
    if (!forwarded && copy.sizeBytes >= this.#parts.live.get('worker.location.maxSize'))
      return closed('the location has its full size');
    if (section.position > (copy.streams.get(attempt)?.length ?? 0)) return { outcome: 'GAP', detail: '' };
    const { health, directory } = copy.shuffle.store;
    if (!health.admits(section.sizeBytes))
      return closed(`${directory.base} is ${health.state}: ${health.problem}`);
    return undefined;
  }

  /** Gives a promise only if the section has to wait. */
  #claimRoom(passage: Passage, replica: boolean): Promise<void> | undefined {
    if (passage.result) return undefined;
    const { shuffle } = passage.copy!;
    const { store } = shuffle;
    const settle = (lease: Lease | undefined): void => {
      passage.lease = lease;
      if (!lease) passage.result = { outcome: 'BUSY', detail: `the pool of ${store.directory.base} is full` };
    };
    const claim = { sizeBytes: passage.section.sizeBytes, replica };
    const claimed = store.claim(shuffle, claim, ROOM_WAIT_MS);
    if (claimed instanceof Promise) return claimed.then(settle).then(this.#parts.metrics.poolWaits());
    settle(claimed);
    return undefined;
  }

  async #store(push: Push, passages: Passage[], forwarded: boolean): Promise<SectionResult[]> {
    const { forwarder, metrics } = this.#parts;
    for (const passage of passages) passage.result ??= this.#append(push, passage, forwarded);

    const onward = passages.filter(({ peer }) => peer);
    const forwards = [...groupBy(onward, ({ peer }) => peer!.incarnation).values()].map(async (group) => {
      const sections = group.map(({ section, peer }) => ({ ...section, store: peer!.store }));
      const payload = group.map(({ lease }) => lease!.bytes);
      const results = await forwarder.forward(group[0]!.peer!, { ...push, sections }, payload);
      group.forEach((passage, index) => (passage.result = results[index]));
    });
    if (forwards.length > 0) await Promise.all(forwards);

    const results = passages.map(({ result }) => result!);
    for (const { outcome } of results)
      if (outcome !== 'STORED') metrics.refusals.inc({ reason: outcome.toLowerCase() });
    return results;
  }

  /** One synchronous step from "still open?" to the append, so that nothing is acknowledged after a seal. */
  #append({ attempt }: Push, passage: Passage, forwarded: boolean): SectionResult {
    const { section, lease } = passage;
    const refusal = this.#refusal(passage.copy, attempt, section, forwarded);
    if (refusal) return refusal;
    const copy = passage.copy!;
    const { shuffle } = copy;
    // Many pushes may have been given room before any of them was counted.
    if (shuffle.store.flushQueue.hasTooManyBatches(shuffle))
      return { outcome: 'BUSY', detail: 'too many small batches await a flush' };
    if (shuffle.store.space.overdrawn) return { outcome: 'BUSY', detail: 'its disk is nearly full' };
    const { batches, whole } = readBatches(lease!.bytes);
    if (!whole) return { outcome: 'CORRUPT', detail: 'a batch failed its checksum' };
    for (const batch of batches) checkBatch(batch, attempt, copy);
    checkAttempts(copy, attempt);

    const known = (copy.streams.get(attempt)?.length ?? 0) - section.position;
    const fresh = batches.slice(known);
    if (!charge(copy, attempt, fresh, forwarded))
      return { outcome: 'BUSY', detail: 'its quotas are being checked' };
    shuffle.append(copy, fresh, section.position + known, lease!);
    shuffle.account?.reportIfDue();
    passage.peer = copy.intake!.peer ?? undefined;
    shuffle.usedAt = shuffle.store.clock.wallTime();
    shuffle.store.flushQueue.pump();
    this.#parts.metrics.pushedBytes.inc({ copy: forwarded ? 'second' : 'first' }, section.sizeBytes);
    return STORED;
  }
}

/** Counts new batches toward their quotas. Past one it throws, or gives false until that is certain. */
function charge(copy: Copy, attempt: string, batches: readonly Batch[], forwarded: boolean): boolean {
  if (batches.length === 0) return true;
  const { account } = copy.shuffle;
  const stream = copy.streams.get(attempt);
  const map = stream?.map ?? batches[0]!.map;
  const sizeBytes = sum(batches, ({ bytes }) => bytes.length);
  const copies = forwarded || copy.intake!.peer ? 2 : 1;
  const costBytes = copy.counted.costOf(map, stream, sizeBytes) * copies;
  // What the first copy has taken, the second must take too.
  const limits = forwarded ? undefined : account;
  if (limits?.checkRoom(costBytes) === false) return false;
  if (copy.counted.includes(map, stream) && !countPartitions(copy, batches, limits?.partitionCap))
    return false;
  account?.took(costBytes, sizeBytes * copies);
  return true;
}
