import { inspect } from 'node:util';
import { refuse } from '#common/arguments';
import { messageOf } from '#common/errors';
import { abortable, checkAborted } from '#common/runtime/waiting';
import type { Shuffle } from '../../api.ts';
import { openShuffle } from '../../connect.ts';
import type { Codec, KeyValueOptions, KeyValueShuffle, KeyValueWriter } from '../../keyed/api.ts';
import { codecs } from '../../keyed/codecs.ts';
import { checkedFold } from '../../keyed/fold.ts';
import { decodeParts, encodePart } from '../../keyed/key-parts.ts';
import { keyValue } from '../../keyed/key-value.ts';
import { compareBytes, joinRecord, view } from '../../keyed/layout.ts';
import { PairCodec } from '../../keyed/pair-codec.ts';
import { isPromise } from '../../keyed/result-check.ts';
import { BATCH_RECORDS } from '../../keyed/sort-buffer.ts';
import { partCodec } from '../../keyed/tuple-codecs.ts';
import { PairWriter } from '../../keyed/writer.ts';
import { hashPartition } from '../../partitioning/hash.ts';
import type { JobOptions, Results } from '../api.ts';
import type { Piece } from '../files/line-reader.ts';
import { readFirstLine, readTextBlocks } from '../files/text-lines.ts';
import { isFaultOfJob, JobError } from '../job-error.ts';
import type { MapTask, Runner, ShuffleAccess } from '../runner/job.ts';
import { writeResults } from './results.ts';

/** A record's key is the job's key and then the number of its map, which puts a key's values in the input's order. */
const MAP_BYTES = 4;

export interface Attachment extends ShuffleAccess {
  readonly scratch: string;
}

interface Group<V> {
  /** This is the record's key, without its map. */
  readonly keyBytes: Uint8Array;
  readonly values: [V, ...V[]];
}

/** Runs the functions of a `runJob`, one task at a time, in the calling process. */
export class TextRunner<K, V> implements Runner<void, number> {
  readonly #job: JobOptions<K, V>;
  readonly #shuffle: Shuffle;
  readonly #pairs: KeyValueShuffle<Uint8Array, V>;
  readonly #codec: PairCodec<Uint8Array, V>;
  readonly #key: Codec<K>;
  readonly #scratch: string;
  readonly #signal: AbortSignal | undefined;

  private constructor(
    job: JobOptions<K, V>,
    shuffle: Shuffle,
    scratch: string,
    signal: AbortSignal | undefined,
  ) {
    this.#job = job;
    this.#shuffle = shuffle;
    const pair: KeyValueOptions<Uint8Array, V> = { key: codecs.bytes, value: job.value ?? codecs.json };
    this.#pairs = keyValue(shuffle, pair);
    this.#codec = new PairCodec(pair);
    this.#key = job.key ? partCodec('key', job.key) : (codecs.ordered as Codec<K>);
    this.#scratch = scratch;
    this.#signal = signal;
  }

  static async attach<K, V>(
    job: JobOptions<K, V>,
    { handle, master, config, scratch }: Attachment,
    signal?: AbortSignal,
  ): Promise<TextRunner<K, V>> {
    return new TextRunner(job, await openShuffle(handle, { master, config, signal }), scratch, signal);
  }

  async map({ map, pieces }: MapTask): Promise<void> {
    const { partitions } = this.#shuffle;
    const withoutMap = (key: Uint8Array): Uint8Array => view(key, 0, key.length - MAP_BYTES);
    await using writer = new PairWriter(
      this.#shuffle,
      map,
      this.#codec,
      {
        partition: (key) => hashPartition(withoutMap(key), partitions),
        combine: this.#job.combine,
      },
      (key) => this.#keyOf(withoutMap(key)),
    );
    for (const piece of pieces) await this.#mapPiece(piece, map, writer);
    try {
      await writer.commit({ signal: this.#signal });
    } catch (error) {
      // The combiner encodes the last of its values only now.
      throw isFaultOfJob(error)
        ? new JobError(`combine failed: ${messageOf(error)}`, { cause: error })
        : error;
    }
  }

  reduce(partition: number): Promise<void> {
    return writeResults(this.#scratch, partition, this.#reduceGroups(partition));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.#shuffle.close();
  }

  async #mapPiece(piece: Piece, map: number, writer: KeyValueWriter<Uint8Array, V>): Promise<void> {
    const [job, signal] = [this.#job, this.#signal];
    const source = {
      file: piece.file.name,
      header: job.header ? await readFirstLine(piece.file) : undefined,
    };
    const write = (pair: readonly [K, V]): boolean => {
      if (!Array.isArray(pair) || pair.length !== 2)
        refuse('each item that map gives', 'a [key, value] pair', pair);
      const key = encodePart(this.#key.encode(pair[0]), MAP_BYTES);
      key.writeUInt32BE(map, key.length - MAP_BYTES);
      return writer.write(key, pair[1]);
    };
    for await (const block of readTextBlocks(piece)) {
      let index = block.startsFile && job.header ? 1 : 0;
      try {
        for (; index < block.lines.length; index++) {
          checkAborted(signal);
          const result = job.map(block.lines[index]!, source);
          const pairs = itemsOf(
            'map',
            '[key, value] pairs',
            isPromise(result) ? await abortable(Promise.resolve(result), signal) : result,
          );
          // Awaiting every pair would take longer than most maps do.
          if (Symbol.iterator in pairs) {
            for (const pair of pairs) if (!write(pair)) await writer.drain({ signal });
          } else for await (const pair of pairs) if (!write(pair)) await writer.drain({ signal });
        }
      } catch (cause) {
        if (!isFaultOfJob(cause)) throw cause;
        const [file, line] = [source.file, await block.numberOf(index)];
        throw new JobError(`map failed at line ${line} of ${file}: ${messageOf(cause)}`, {
          file,
          line,
          cause,
        });
      }
    }
  }

  /** Yields a record for each line of output, with the key that it came from. */
  async *#reduceGroups(partition: number): AsyncGenerator<Uint8Array[], void> {
    const job = this.#job;
    const combine = job.combine && checkedFold('combine', job.combine);
    for await (const groups of this.#groups(partition)) {
      const records: Uint8Array[] = [];
      for (const { keyBytes, values } of groups) {
        const add = (line: string): number => {
          if (typeof line !== 'string') refuse('each line that reduce gives', 'a string', line);
          return records.push(joinRecord(keyBytes, () => Buffer.from(`${line}\n`)));
        };
        try {
          checkAborted(this.#signal);
          const given = job.reduce(this.#keyOf(keyBytes), combine ? [values.reduce(combine)] : values);
          const result = isPromise(given) ? await abortable(Promise.resolve(given), this.#signal) : given;
          if (typeof result === 'string') add(result);
          else {
            // One key may have more output than fits in memory, as in a join.
            for await (const line of itemsOf('reduce', 'lines, or a string', result))
              if (add(line) > BATCH_RECORDS) yield records.splice(0);
          }
        } catch (cause) {
          if (!isFaultOfJob(cause)) throw cause;
          const key = inspect(this.#keyOf(keyBytes), { maxStringLength: 200, breakLength: Infinity });
          throw new JobError(`reduce failed for the key ${key}: ${messageOf(cause)}`, { cause });
        }
      }
      yield records;
    }
  }

  async *#groups(partition: number): AsyncGenerator<Group<V>[], void> {
    const sorted = this.#pairs.sorted(partition, { spillDirectory: this.#scratch, signal: this.#signal });
    let group: Group<V> | undefined;
    for await (const entries of sorted.batches()) {
      const finished: Group<V>[] = [];
      for (const [key, value] of entries) {
        const end = key.length - MAP_BYTES;
        if (group && compareBytes(group.keyBytes, 0, group.keyBytes.length, key, 0, end) === 0)
          group.values.push(value);
        else {
          if (group) finished.push(group);
          group = { keyBytes: view(key, 0, end), values: [value] };
        }
      }
      yield finished;
    }
    if (group) yield [group];
  }

  #keyOf(keyBytes: Uint8Array): K {
    return this.#key.decode(decodeParts('key', keyBytes)[0]!);
  }
}

function itemsOf<T>(name: string, items: string, result: Results<T>): Iterable<T> | AsyncIterable<T> {
  if (result === undefined || result === null) return [];
  if (typeof result === 'object' && (Symbol.iterator in result || Symbol.asyncIterator in result))
    return result;
  return refuse(`the result of ${name}`, `an array or a generator of ${items}`, result);
}
