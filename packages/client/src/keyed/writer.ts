import { ShoalError } from '#common/errors';
import { checkInteger, KIB, MIB } from '#common/protocol/limits';
import type { Abortable, Shuffle, Writer } from '../api.ts';
import { checkOptions, checkType } from '#common/arguments';
import { hashPartition } from '../partitioning/hash.ts';
import type { KeySketch } from '../write/key-sketch.ts';
import { AttemptWriter, checkCommitOptions } from '../write/writer.ts';
import type { KeyValueWriter, KeyValueWriterOptions } from './api.ts';
import { Combiner } from './combiner.ts';
import { keyText } from './key-text.ts';
import type { PairCodec } from './pair-codec.ts';
import { isPromise, refusePromise } from './result-check.ts';

const DEFAULT_BYTES = 16 * MIB;

export class PairWriter<K, V> implements KeyValueWriter<K, V> {
  readonly #writer: Writer;
  readonly #codec: PairCodec<K, V>;
  readonly #partitions: number;
  readonly #partitionOf: ((key: K) => number) | undefined;
  readonly #memoryBytes: number;
  readonly #keys: KeySketch | undefined;
  readonly #shownKey: (key: K) => unknown;
  /** The combiner is gone once a commit has pushed all of it, or the attempt is aborted. */
  #combiner: Combiner<K, V> | undefined;
  #committing = false;
  /** This is set from passing the budget until the combiner is empty. */
  #spilling = false;

  /** `shownKey` is for a caller whose keys wrap those of the user. */
  constructor(
    shuffle: Shuffle,
    map: number,
    codec: PairCodec<K, V>,
    options: KeyValueWriterOptions<K, V>,
    shownKey = (key: K): unknown => key,
  ) {
    checkOptions('writer', options, ['partition', 'combine', 'memoryBytes']);
    const { partition, combine, memoryBytes = DEFAULT_BYTES } = options;
    checkType('partition', partition, 'function');
    checkType('combine', combine, 'function');
    checkInteger('memoryBytes', memoryBytes, KIB, Number.MAX_SAFE_INTEGER);
    if (!combine && options.memoryBytes !== undefined)
      throw new ShoalError(
        'INVALID_ARGUMENT',
        "memoryBytes is the combiner's, and there is none: see rss.push.memory",
      );
    this.#codec = codec;
    this.#partitions = shuffle.partitions;
    this.#partitionOf = partition;
    this.#memoryBytes = memoryBytes;
    this.#combiner = combine && new Combiner(codec, combine);
    this.#writer = shuffle.writer(map);
    this.#keys = this.#writer instanceof AttemptWriter ? this.#writer.keys : undefined;
    this.#shownKey = shownKey;
  }

  write(written: K, value: V): boolean {
    this.#codec.checkValue(value);
    const key = this.#codec.canonical(written);
    const chosen = this.#partitionOf?.(key);
    if (isPromise(chosen)) refusePromise('partition', chosen);
    const keyBytes = this.#codec.encodeKey(key);
    const partition = this.#partitionOf ? chosen! : hashPartition(keyBytes, this.#partitions);
    const combiner = this.#combiner;
    if (this.#committing)
      throw new ShoalError('CLOSED', 'this attempt has been committed, and takes no more records');
    if (!combiner) {
      const hasRoom = this.#writer.write(partition, this.#codec.encode(keyBytes, value));
      if (this.#keys?.wantsNext()) this.#keys.add(partition, keyText(this.#shownKey(key)));
      return hasRoom;
    }
    checkInteger('partition', partition, 0, this.#partitions - 1);
    if (this.#spilling && combiner.heldBytes > 2 * this.#memoryBytes)
      throw new ShoalError(
        'LIMIT_EXCEEDED',
        'the combiner has used up its memoryBytes: await drain() after false',
      );
    try {
      combiner.add(partition, keyBytes, value);
    } catch (error) {
      if (combiner.spoiled) void this.abort();
      throw error;
    }
    this.#spilling ||= combiner.heldBytes > this.#memoryBytes;
    return !this.#spilling;
  }

  async drain(options?: Abortable): Promise<void> {
    await this.#writer.drain(options);
    if (this.#spilling) await this.#spill(options);
  }

  async commit(options?: { allowChange?: boolean } & Abortable): Promise<{ won: boolean }> {
    checkCommitOptions(options);
    this.#committing = true;
    if (this.#combiner) await this.#spill({ signal: options?.signal });
    this.#combiner = undefined;
    return this.#writer.commit(options);
  }

  abort(): Promise<void> {
    this.#combiner = undefined;
    return this.#writer.abort();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.abort();
  }

  async #spill(options: Abortable | undefined): Promise<void> {
    // An earlier spill may have been aborted while the writer was full.
    await this.#writer.drain(options);
    for (const [partition, record] of this.#combiner?.drain() ?? []) {
      try {
        if (this.#writer.write(partition, record)) continue;
      } catch (error) {
        // The record has left the combiner, so the attempt must not commit without it.
        await this.abort();
        throw error;
      }
      await this.#writer.drain(options);
    }
    this.#spilling = false;
  }
}
