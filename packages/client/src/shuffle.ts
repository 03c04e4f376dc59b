import { checkOptions, signalIn } from '#common/arguments';
import { DataLostError, ShoalError } from '#common/errors';
import { Codec, ZSTD_FEATURE } from '#common/protocol/batch';
import { checkInteger, MAX_MAPS } from '#common/protocol/limits';
import { type OpenShuffleReply, required, type VerifyReply } from '#common/protocol/messages';
import { abortable, seconds, sleep } from '#common/runtime/waiting';
import type {
  Abortable,
  Borrowing,
  ReadOptions,
  RecordBatch,
  Shuffle,
  ShuffleHandle,
  ShuffleStatus,
  Span,
  Writer,
} from './api.ts';
import { type FullHandle, handleOf } from './handle.ts';
import { readShuffle } from './read/read.ts';
import { BORROWING_READS, RecordBatches } from './read/record-batches.ts';
import { readMapSizes, readSizes } from './read/sizes.ts';
import { Attachment } from './session/attachment.ts';
import type { SessionSource } from './session/session.ts';
import { acquireView, type ShuffleView } from './session/shuffle-view.ts';
import { AttemptWriter } from './write/writer.ts';
import { loadZstd } from './zstd.ts';

const ASK_AGAIN_MS = 1000;

export async function attachShuffle(
  source: SessionSource,
  { id, credential }: FullHandle,
  { signal }: Abortable,
): Promise<Shuffle> {
  const { value: session, release } = source(credential);
  try {
    const request = { shuffle: id, features: [ZSTD_FEATURE] };
    const opened = await session.master.call('OpenShuffle', request, { signal });
    if (opened.shape?.codec === Codec.zstd) await loadZstd();
    return new AttachedShuffle(new Attachment(source, required(opened.lease, 'lease')), opened);
  } finally {
    release();
  }
}

export class AttachedShuffle implements Shuffle {
  readonly handle: ShuffleHandle;
  readonly partitions: number;
  readonly #attachment: Attachment;
  readonly #view: ShuffleView;

  constructor(attachment: Attachment, opened: OpenShuffleReply) {
    const { session } = attachment;
    const shape = required(opened.shape, 'shape');
    const { value: view, release } = acquireView(session, shape);
    attachment.onClose(release);
    view.layout.update(opened.layout);
    view.maps ??= opened.maps;
    this.handle = handleOf(shape, attachment);
    this.partitions = shape.partitions;
    this.#attachment = attachment;
    this.#view = view;
  }

  writer(map: number, options?: unknown): Writer {
    if (typeof options === 'object' && !Array.isArray(options))
      throw new ShoalError(
        'INVALID_ARGUMENT',
        "a shuffle's writer() takes no options: those are for keyValue()'s",
      );
    this.#attachment.checkOpen();
    if (this.#view.maps === 0)
      throw new ShoalError('INVALID_ARGUMENT', `shuffle ${this.handle.id} has no maps`);
    checkInteger('map', map, 0, (this.#view.maps ?? MAX_MAPS) - 1);
    return new AttemptWriter(this.#attachment, this.#view, map);
  }

  read(partitions: number | Span, options: ReadOptions & Borrowing = {}): AsyncIterable<RecordBatch> {
    const read = {
      [Symbol.asyncIterator]: () =>
        new RecordBatches(readShuffle(this.#attachment, this.#view, partitions, options)),
    };
    if ((options as Borrowing | null)?.borrow) BORROWING_READS.add(read);
    return read;
  }

  async seal(options: { maps: number } & Abortable): Promise<void> {
    checkOptions('seal', options, ['maps', 'signal']);
    const { maps, signal: caller } = options;
    checkInteger('maps', maps, 0, MAX_MAPS);
    await this.#attachment.run(caller, (signal) =>
      this.#view.session.master.call('SealShuffle', { shuffle: this.handle.id, maps }, { signal }),
    );
    this.#view.maps = maps;
  }

  async status(options?: Abortable): Promise<ShuffleStatus> {
    await this.#attachment.run(signalIn('status', options), (signal) =>
      abortable(this.#view.refresh(), signal),
    );
    const { maps, winners, generation } = this.#view;
    const pending = winners.pending(0, maps ?? winners.highestMap + 1);
    return { maps, committed: winners.committed, pending, generation };
  }

  async sizes(options: { partition?: number } & Abortable = {}): Promise<number[]> {
    checkOptions('sizes', options, ['partition', 'signal']);
    const { partition, signal: caller } = options;
    if (partition !== undefined) checkInteger('partition', partition, 0, this.partitions - 1);
    return this.#attachment.run(caller, (signal) =>
      partition === undefined ? readSizes(this.#view, signal) : readMapSizes(this.#view, partition, signal),
    );
  }

  async verify(options?: Abortable): Promise<number[]> {
    return this.#attachment.run(signalIn('verify', options), (signal) =>
      this.#verdict('verify', () => this.#view.damage.verify([], signal), signal),
    );
  }

  async sync(options?: Abortable): Promise<void> {
    const { master, settings } = this.#view.session;
    const workMs = settings['flush.timeout'];
    const lost = await this.#attachment.run(signalIn('sync', options), (signal) => {
      const ask = (): Promise<VerifyReply> =>
        master.call('SyncShuffle', { shuffle: this.handle.id }, { signal, workMs });
      return this.#verdict('sync', ask, signal, workMs);
    });
    if (lost.length > 0) throw new DataLostError(this.handle.id, lost);
  }

  async delete(options?: Abortable): Promise<void> {
    await this.#attachment.delete(`shuffle ${this.handle.id}`, signalIn('delete', options), (signal) =>
      this.#view.session.master.call('DeleteShuffle', { shuffle: this.handle.id }, { signal }),
    );
  }

  close(): Promise<void> {
    this.#attachment.close(new ShoalError('CLOSED', `shuffle ${this.handle.id} is closed`));
    return Promise.resolve();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  /** Asks until every copy that matters has answered or is lost, and gives the lost maps. */
  async #verdict(
    what: string,
    ask: () => Promise<VerifyReply>,
    signal: AbortSignal,
    limitMs?: number,
  ): Promise<number[]> {
    const { clock, settings } = this.#view.session;
    const started = clock.now();
    for (;;) {
      const askedAt = clock.now();
      const { lostMaps, waitingFor, patienceMs } = await ask();
      if (waitingFor.length === 0) return lostMaps;
      if (askedAt - started > (limitMs ?? patienceMs + settings['rpc.timeout'])) {
        const waited = `waited ${seconds(clock.now() - started)} for ${waitingFor.join('; ')}`;
        throw new ShoalError('TIMEOUT', `cannot ${what} shuffle ${this.handle.id}: ${waited}`);
      }
      await sleep(clock, Math.max(ASK_AGAIN_MS, clock.now() - askedAt), signal);
    }
  }
}
