import { setMaxListeners } from 'node:events';
import { crc32 } from '@node-rs/crc32';
import { formatAddress } from '#common/address';
import { joinNeighbours } from '#common/bytes';
import { getOrAdd } from '#common/collections';
import { ConnectionError, type Request } from '#common/data/data-connection';
import type { Peer } from '#common/data/frame';
import { ShoalError, toShoalError } from '#common/errors';
import { bundleOf } from '#common/protocol/bundle';
import { MAX_SECTIONS } from '#common/protocol/limits';
import type { Endpoint, Location, SectionInit, SectionResult, StreamLength } from '#common/protocol/messages';
import { TINY_BYTES } from '#common/protocol/short-batch';
import type { Timer } from '#common/runtime/clock';
import { ignore, seconds, sleep } from '#common/runtime/waiting';
import { retryPlacement } from '../session/retry-placement.ts';
import type { Session } from '../session/session.ts';
import type { ShuffleView } from '../session/shuffle-view.ts';
import type { Allocation } from './batch-memory.ts';
import { type Outgoing, RangeStream, type RetryAction, type SendResult } from './range-stream.ts';

const MAX_BUSY_BACKOFF_MS = 1000;
const FIRST_REVIVE_BACKOFF_MS = 25;

interface PusherEvents {
  readonly acknowledged: (allocations: readonly Allocation[]) => void;
  readonly failed: (error: ShoalError) => void;
}

/** Sends one attempt's batches until each is acknowledged, through back-pressure and revives, or fails once. */
export class Pusher {
  readonly #view: ShuffleView;
  readonly #session: Session;
  readonly #attempt: string;
  readonly #events: PusherEvents;
  readonly #streams = new Map<number, RangeStream>();
  /** Those with unacknowledged batches, the longest unserved first. */
  readonly #active = new Set<RangeStream>();
  readonly #targets = new Map<string, Endpoint>();
  readonly #stopped = new AbortController();
  #inFlight = 0;
  #pumpDue = false;
  #watchdog: Timer | undefined;
  #advancedAt = 0;
  #problem = 'no worker has answered';

  constructor(view: ShuffleView, attempt: string, events: PusherEvents) {
    this.#view = view;
    this.#session = view.session;
    this.#attempt = attempt;
    this.#events = events;
    setMaxListeners(0, this.#stopped.signal);
  }

  /** Every batch so far is acknowledged. */
  get done(): boolean {
    return this.#active.size === 0;
  }

  lengths(range: number): StreamLength[] {
    return this.#streams.get(range)?.lengths() ?? [];
  }

  enqueue(range: number, allocation: Allocation): void {
    const stream = getOrAdd(this.#streams, range, () => new RangeStream(range));
    if (this.done) this.#advancedAt = this.#session.clock.now();
    stream.enqueue(allocation);
    this.#active.add(stream);
    this.#pumpSoon();
  }

  stop(): void {
    this.#stopped.abort(STOPPED);
    this.#watchdog?.cancel();
    this.#streams.clear();
    this.#active.clear();
  }

  /** Lets the workers free what they have in memory of an attempt that can never win. */
  discard(): void {
    const { connections, settings } = this.#session;
    const request = { shuffle: this.#view.shape.id, attempt: this.#attempt };
    for (const target of this.#targets.values()) {
      connections
        .forPush(target, 0, this.#view.layout.isLocal(target))
        .request('discard', request, settings['rpc.timeout'])
        .catch(ignore);
    }
    this.#targets.clear();
  }

  /** Waiting for the caller's next await lets the batches of one burst share requests. */
  #pumpSoon(): void {
    if (this.#pumpDue) return;
    this.#pumpDue = true;
    this.#guard(
      Promise.resolve().then(() => {
        this.#pumpDue = false;
        this.#pump();
      }),
    );
  }

  #pump(): void {
    if (this.done) return;
    this.#watchdog ??= this.#watch(this.#session.settings['limit.inflight.timeout']);
    for (const stream of this.#active) if (stream.idle && !stream.paused) this.#prepare(stream);
    while (this.#inFlight < this.#session.settings['push.data.maxReqsInFlight']) {
      const sections = this.#nextRequest();
      if (sections.length === 0) return;
      this.#guard(this.#send(sections));
    }
  }

  /** Points an idle stream at its range's newest location, or pauses it for what it needs first. */
  #prepare(stream: RangeStream): void {
    const action = stream.rewind();
    const location = this.#view.reviver.writable(stream.range, stream.failedEpoch);
    if (location) this.#warnIfShort(location);
    if (location && action !== 'back-off') {
      stream.moveTo(location);
      return;
    }
    stream.paused = true;
    this.#guard(
      (location ? this.#backOff(stream, 'back-off') : this.#revive(stream)).then(() => {
        stream.paused = false;
        this.#pumpSoon();
      }),
    );
  }

  #warnIfShort({ copies }: Location): void {
    if (copies.length >= this.#view.shape.copies) return;
    this.#session.warn('only one worker is usable, so shuffle data has one copy until a second worker is');
  }

  async #backOff({ retries }: RangeStream, action: RetryAction): Promise<void> {
    const { settings, clock, random } = this.#session;
    const busyMs = settings['limit.inflight.sleep.delta'];
    const [firstMs, maxMs] =
      action === 'revive'
        ? [FIRST_REVIVE_BACKOFF_MS, settings['driver.revive.waitMs']]
        : [busyMs, Math.max(busyMs, MAX_BUSY_BACKOFF_MS)];
    const delayMs = Math.min(firstMs * 2 ** (retries[action] - 1), maxMs);
    await sleep(
      clock,
      retries[action] > 1 ? delayMs * (1 - random.fraction() / 2) : delayMs,
      this.#stopped.signal,
    );
  }

  async #revive(stream: RangeStream): Promise<void> {
    if (stream.retries.revive > 1) await this.#backOff(stream, 'revive');
    await retryPlacement(this.#session, this.#stopped.signal, () =>
      this.#view.reviver.revive(stream.range, stream.failedEpoch),
    );
  }

  /** Merges what several ranges have for one connection. */
  #nextRequest(): Outgoing[] {
    const { settings } = this.#session;
    const laneOf = ({ range, location }: RangeStream): string =>
      `${location!.copies[0]!.incarnation}/${range % settings['rpc.io.numConnectionsPerPeer']}`;
    let resending = 0;
    for (const { retries, idle } of this.#active) if (retries.revive > 0 && !idle) resending++;

    const sections: Outgoing[] = [];
    let sizeBytes = 0;
    for (const stream of this.#active) {
      if (!stream.canSend || (sections[0] && laneOf(stream) !== laneOf(sections[0].stream))) continue;
      if (stream.retries.revive > 0 && stream.idle && resending++ >= settings['pushdata.retry.thread.num'])
        continue;
      const limitBytes = Math.min(settings['merge.push.data.threshold'], requestLimit(stream.location!));
      const section = stream.take(limitBytes - sizeBytes, sections.length === 0);
      if (!section) break;
      sizeBytes += section.sizeBytes;
      if (sections.push(section) === MAX_SECTIONS) break;
    }
    for (const { stream } of sections) if (this.#active.delete(stream)) this.#active.add(stream);
    return sections;
  }

  async #send(outgoing: readonly Outgoing[]): Promise<void> {
    const { connections, settings, clock } = this.#session;
    const { location, range } = outgoing[0]!.stream;
    const places = outgoing.map(({ stream }) => {
      const { epoch, copies } = stream.location!;
      for (const copy of copies) this.#targets.set(copy.incarnation, copy);
      return { range: stream.range, epoch, store: copies[0]!.store };
    });
    const request = ({ bundles }: Peer): Request<'push'> => {
      const encoded = outgoing.map((one) => encodeSection(one, bundles));
      const sections = encoded.map(({ section }, at) => ({ ...places[at]!, ...section }));
      const payload = encoded.flatMap(({ parts }) => parts);
      return { message: { shuffle: this.#view.shape.id, attempt: this.#attempt, sections }, payload };
    };

    this.#inFlight++;
    let outcomes: SendResult[];
    try {
      const first = location!.copies[0]!;
      const connection = connections.forPush(first, range, this.#view.layout.isLocal(first));
      const { message } = await connection.negotiated('push', request, settings['limit.inflight.timeout']);
      outcomes = outgoing.map(({ stream }, index) =>
        this.#outcomeOf(stream.location!, message.results[index]),
      );
    } catch (error) {
      if (!(error instanceof ConnectionError)) throw error;
      this.#problem = error.message;
      const again = outgoing.some(({ stream }) => stream.retries.retry > 0);
      if (error.silent || (again && !error.afterStall)) this.#session.avoided.add(location!.copies[0]!);
      outcomes = outgoing.map(() => (error.silent ? 'SILENT' : 'RESET'));
    }
    this.#inFlight--;
    if (this.#stopped.signal.aborted) return;

    const acknowledged = outgoing.flatMap((section, index) =>
      section.stream.settle(section, outcomes[index]!),
    );
    for (const { stream } of outgoing) if (stream.empty) this.#active.delete(stream);
    if (acknowledged.length > 0) this.#advancedAt = clock.now();
    this.#events.acknowledged(acknowledged);
    this.#pumpSoon();
  }

  #outcomeOf({ copies }: Location, result: SectionResult | undefined): SendResult {
    if (!result) throw new ShoalError('INTERNAL', 'a worker left part of a push unanswered');
    const { host, pushPort: port } = copies[0]!;
    if (result.detail) this.#problem = `worker ${formatAddress({ host, port })}: ${result.detail}`;
    if (result.outcome === 'PEER_FAILED' && copies[1]) this.#session.avoided.add(copies[1]);
    return result.outcome;
  }

  #watch(delayMs: number): Timer {
    const { clock, settings } = this.#session;
    const limitMs = settings['limit.inflight.timeout'];
    const check = (): void => {
      const leftMs = this.#advancedAt + limitMs - clock.now();
      if (this.done) this.#watchdog = undefined;
      else if (leftMs > 0) this.#watchdog = this.#watch(leftMs);
      else {
        const stuck = `no push was acknowledged in ${seconds(limitMs)} (rss.limit.inflight.timeout)`;
        this.#events.failed(new ShoalError('TIMEOUT', `${stuck}: ${this.#problem}`));
      }
    };
    return clock.after(delayMs, check, { background: true });
  }

  /** Every background step ends here, so that no failure goes unheard. */
  #guard(step: Promise<void>): void {
    step.catch((error: unknown) => {
      if (!this.#stopped.signal.aborted) this.#events.failed(toShoalError(error));
    });
  }
}

const STOPPED = new ShoalError('CLOSED', 'the writer has stopped');

function encodeSection(
  { allocations, position, sizeBytes }: Outgoing,
  bundles: boolean,
): { section: SectionInit; parts: Uint8Array[] } {
  const batches = allocations.map(({ bytes }) => bytes);
  if (!bundles || sizeBytes >= batches.length * TINY_BYTES)
    return { section: { position, sizeBytes }, parts: joinNeighbours(batches) };
  const bundle = bundleOf(batches, sizeBytes);
  return { section: { position, sizeBytes: bundle.length, bundleCrc: crc32(bundle) }, parts: [bundle] };
}

/** Half of what the smaller pool takes, so that a second request can be on its way while the first is stored. */
function requestLimit({ copies }: Location): number {
  return Math.min(...copies.map(({ maxSectionBytes }) => maxSectionBytes)) / 2;
}
