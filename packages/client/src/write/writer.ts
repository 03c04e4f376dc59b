import { isUint8Array } from 'node:util/types';
import { groupBy } from '#common/collections';
import { ShoalError, toShoalError } from '#common/errors';
import { BATCH_HEADER_BYTES } from '#common/protocol/batch';
import { ATTEMPT_BYTES, rangeCount, rangeOf } from '#common/protocol/ids';
import { checkInteger, MAX_RECORD_BYTES } from '#common/protocol/limits';
import { Wakeup } from '#common/runtime/waiting';
import type { Abortable, Writer } from '../api.ts';
import { checkOptions, checkType, signalIn } from '#common/arguments';
import { lengthBytes } from '../batch-payload.ts';
import type { Attachment } from '../session/attachment.ts';
import type { ShuffleView } from '../session/shuffle-view.ts';
import { BatchMemory } from './batch-memory.ts';
import { BatchEncoder, fingerprintOf } from './batch-encoder.ts';
import type { Collector } from './collector.ts';
import { compressorFor } from './compressor.ts';
import { HashCollector } from './hash-collector.ts';
import { KeySketch } from './key-sketch.ts';
import { Pusher } from './pusher.ts';
import { SortCollector } from './sort-collector.ts';

/** Shares of rss.push.memory. Writing on without a drain turns a full sort buffer into as much again of batches. */
const SHARES = { hash: { collector: 1 / 2, queue: 1 / 4 }, sort: { collector: 3 / 8, queue: 1 / 16 } };
/** `drain` ends a little below the limit, so that the caller then writes a useful amount. */
const DRAINED_AT = 7 / 8;

export function checkCommitOptions(options: Parameters<Writer['commit']>[0] = {}): void {
  checkOptions('commit', options, ['allowChange', 'signal']);
  checkType('allowChange', options.allowChange, 'boolean');
}

/** One attempt at one map. */
export class AttemptWriter implements Writer {
  /** With rss.shuffle.reportKeys, a caller that knows the keys counts them here. */
  readonly keys: KeySketch | undefined;
  readonly #attachment: Attachment;
  readonly #view: ShuffleView;
  readonly #map: number;
  readonly #attempt: string;
  readonly #batchBytes: number;
  readonly #budgetBytes: number;
  readonly #queueBytes: number;
  readonly #memory: BatchMemory;
  readonly #encoder: BatchEncoder;
  readonly #pusher: Pusher;
  readonly #progress: Wakeup;
  readonly #detach: () => void;
  /** The collector is gone once all its records are in batches for a commit, or the writer has ended. */
  #collector: Collector | undefined;
  #full = false;
  #committing = false;
  /** The fingerprint is set when the manifests are queued. */
  #fingerprint: string | undefined;
  /** The master may have heard of this attempt, so it may have won. */
  #proposed = false;
  #outcome: { won: boolean } | undefined;
  #failure: ShoalError | undefined;

  constructor(attachment: Attachment, view: ShuffleView, map: number) {
    const { settings, random, clock, spares, cores } = view.session;
    const { shape } = view;
    const batchBytes = (this.#batchBytes = settings['push.data.buffer.size']);
    const budgetBytes = (this.#budgetBytes = settings['push.memory']);
    this.#attachment = attachment;
    this.keys = settings['shuffle.reportKeys'] ? new KeySketch() : undefined;
    this.#view = view;
    this.#map = map;
    this.#attempt = random.hex(ATTEMPT_BYTES);
    this.#progress = new Wakeup(clock);

    const mode = settings['shuffle.writer.mode'];
    const hash =
      mode === 'auto'
        ? shape.partitions * batchBytes <= budgetBytes * SHARES.hash.collector
        : mode === 'hash';
    const shares = SHARES[hash ? 'hash' : 'sort'];
    this.#queueBytes = Math.min(
      settings['push.data.queue.capacity'] * batchBytes,
      budgetBytes * shares.queue,
    );
    // A sort's batches vary in size, and pack well only into larger pages.
    const batchesPerPage = hash ? 1 : Math.min(16, Math.ceil(this.#queueBytes / batchBytes / 8));
    const memory = (this.#memory = new BatchMemory(
      spares,
      batchesPerPage * (BATCH_HEADER_BYTES + batchBytes),
    ));
    this.#pusher = new Pusher(view, this.#attempt, {
      acknowledged: (allocations) => {
        for (const allocation of allocations) memory.release(allocation);
        if (this.#isDrained()) this.#progress.notify();
      },
      failed: this.#end.bind(this),
    });
    const encoder = (this.#encoder = new BatchEncoder({
      attempt: this.#attempt,
      map,
      batchBytes,
      memory,
      compressor: compressorFor(shape.codec, {
        background: settings['compression.background'] && cores > 1,
        zstdLevel: settings['compression.zstd.level'],
      }),
      emit: (partition, allocation) => {
        if (!this.#failure) this.#pusher.enqueue(rangeOf(shape, partition), allocation);
      },
      failed: (error) => this.#end(toShoalError(error)),
    }));
    const parts = { encoder, memory, batchBytes, budgetBytes: budgetBytes * shares.collector };
    this.#collector = hash ? new HashCollector(parts) : new SortCollector(parts);
    this.#detach = attachment.onClose(this.#end.bind(this));
  }

  write(partition: number, record: Uint8Array): boolean {
    const collector = this.#collector;
    if (!collector || this.#committing)
      throw this.#failure ?? this.#closed('has been committed, and takes no more records');
    checkInteger('partition', partition, 0, this.#view.shape.partitions - 1);
    if (!(record instanceof Uint8Array) && !isUint8Array(record)) {
      throw new ShoalError('INVALID_ARGUMENT', `a record must be a Uint8Array, not ${typeof record}`);
    }
    const { length } = record;
    if (length > MAX_RECORD_BYTES) {
      throw new ShoalError(
        'LIMIT_EXCEEDED',
        `a record has ${length} bytes, and the limit is ${MAX_RECORD_BYTES}`,
      );
    }
    if (this.#full && this.#memory.heldBytes + collector.ownBytes + length > this.#budgetBytes) {
      throw new ShoalError(
        'LIMIT_EXCEEDED',
        'the writer has used up rss.push.memory: await drain() after false',
      );
    }
    if (lengthBytes(length) + length <= this.#batchBytes) collector.add(partition, record);
    else {
      collector.flushPartition(partition);
      this.#encoder.encodeLarge(partition, record);
    }
    this.#full = collector.spilling || this.#queuedBytes() >= this.#queueBytes;
    return !this.#full;
  }

  async drain(options?: Abortable): Promise<void> {
    await this.#feed(signalIn('drain', options));
    this.#full = false;
  }

  async commit(options?: { allowChange?: boolean } & Abortable): Promise<{ won: boolean }> {
    checkCommitOptions(options);
    if (this.#outcome) return { ...this.#outcome };
    const caller = options?.signal;
    await this.#until(() => true, caller);
    this.#committing = true;
    this.#collector?.beginSpill();
    await this.#feed(caller);
    this.#collector?.finish();
    this.#collector = undefined;
    await this.#until(() => this.#isSent(), caller);
    this.#fingerprint ??= this.#queueManifests();
    await this.#until(() => this.#isSent(), caller);

    const allowChange = options?.allowChange ?? false;
    const commit = { map: this.#map, attempt: this.#attempt, fingerprint: this.#fingerprint, allowChange };
    this.#proposed = true;
    const won = await this.#attachment.run(caller, (signal) => this.#view.committer.commit(commit, signal));
    this.#outcome ??= { won };
    this.#pusher.stop();
    this.#detach();
    if (!won && !this.#attachment.closedBy) this.#pusher.discard();
    return { won };
  }

  abort(): Promise<void> {
    if (!this.#outcome) this.#end(this.#closed('was aborted'));
    return Promise.resolve();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.abort();
  }

  #queuedBytes(): number {
    return this.#memory.heldBytes - (this.#collector?.openBytes ?? 0);
  }

  #isSent(): boolean {
    return this.#encoder.idle && this.#pusher.done;
  }

  #isDrained(): boolean {
    return this.#isSent() || this.#queuedBytes() <= this.#queueBytes * DRAINED_AT;
  }

  /** Refills the queue from the collector's backlog as it empties, until there is room and no backlog. */
  async #feed(signal: AbortSignal | undefined): Promise<void> {
    for (;;) {
      await this.#until(() => this.#isDrained(), signal);
      if (!this.#hasBacklog()) return;
      do this.#collector!.spillOne();
      while (this.#hasBacklog() && this.#queuedBytes() < this.#queueBytes);
    }
  }

  #hasBacklog(): boolean {
    return this.#collector?.spilling ?? false;
  }

  /** The pusher fails the writer when it makes no progress, which is this wait's deadline. */
  async #until(condition: () => boolean, signal: AbortSignal | undefined): Promise<void> {
    if (signal?.aborted) await this.#progress.wait(0, signal);
    while (!this.#failure && !condition()) await this.#progress.wait(Infinity, signal);
    if (this.#failure) throw this.#failure;
  }

  /** Every range gets one, since to a reader no manifest never means empty. Gives the fingerprint. */
  #queueManifests(): string {
    const { shape } = this.#view;
    const tallies = this.#encoder.tallies();
    const byRange = groupBy(tallies, ({ partition }) => rangeOf(shape, partition));
    const keys = groupBy(this.keys?.heaviest() ?? [], ({ partition }) => rangeOf(shape, partition));
    for (let range = 0; range < rangeCount(shape); range++) {
      this.#pusher.enqueue(
        range,
        this.#encoder.manifest(byRange.get(range) ?? [], this.#pusher.lengths(range), keys.get(range)),
      );
    }
    return fingerprintOf(tallies);
  }

  /** Its batches go to the garbage collector, not back to the spares: a socket may still be sending them. */
  #end(reason: ShoalError): void {
    if (this.#failure) return;
    this.#failure = reason;
    this.#collector = undefined;
    this.#pusher.stop();
    this.#detach();
    this.#progress.notify();
    if (!this.#proposed) this.#pusher.discard();
  }

  #closed(what: string): ShoalError {
    return new ShoalError(
      'CLOSED',
      `this attempt at map ${this.#map} of shuffle ${this.#view.shape.id} ${what}`,
    );
  }
}
