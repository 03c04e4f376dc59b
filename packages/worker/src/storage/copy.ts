import { getOrAdd } from '#common/collections';
import { IntervalSet } from '#common/protocol/interval-set';
import type { CopyKey, Endpoint, IndexPage, Interval } from '#common/protocol/messages';
import type { Lease } from '../pool/arena.ts';
import { CountedAttempts } from './counted-attempts.ts';
import type { StoredShuffle } from './stored-shuffle.ts';

/** One attempt's pushes to one copy. A position always names the same batch, in every copy. */
export interface Stream {
  readonly copy: Copy;
  readonly attempt: string;
  readonly map: number;
  /** The positions that can be read here. */
  readonly held: IntervalSet;
  /** The position that the next push must start at, or before. */
  length: number;
  hasManifest: boolean;
  /** After a restart it is an estimate, since a block's summary gives only the total of its streams. */
  sizeBytes: number;
  /** Its attempt can never win, and the copy has forgotten it. */
  discarded: boolean;
  /** Names its manifest in the cache. */
  cacheKey: number;
}

/** One flush, as it lies in a segment. */
export interface Block {
  readonly cacheKey: number;
  readonly path: string;
  readonly position: number;
  readonly indexPosition: number;
  readonly dataPosition: number;
  readonly pages: readonly IndexPage[];
  /** What the index's stream numbers stand for. */
  readonly streams: readonly Stream[];
  /** Those whose space has been given back. */
  freed?: ReadonlySet<Stream>;
}

/** A batch in a copy. A flush moves it from `pooled` to `flushed`; with neither, it has been dropped. */
export interface Entry {
  readonly stream: Stream;
  readonly partition: number;
  readonly number: number;
  readonly position: number;
  readonly sizeBytes: number;
  /** It holds part of a record that spans batches. */
  readonly fragment: boolean;
  pooled: { readonly bytes: Buffer; readonly lease: Lease } | undefined;
  flushed: { readonly block: Block; readonly offset: number } | undefined;
}

let lastCacheKey = 0;

export function newCacheKey(): number {
  return ++lastCacheKey;
}

/** What one store holds of one location. */
export class Copy {
  readonly shuffle: StoredShuffle;
  readonly key: CopyKey;
  /** Names its manifests in the cache. */
  readonly cacheKey = newCacheKey();
  readonly streams = new Map<string, Stream>();
  readonly blocks: Block[] = [];
  /** By partition, in order of arrival. */
  readonly pooled = new Map<number, Entry[]>();
  /** Set while it takes pushes. */
  intake: { readonly peer: Endpoint | null; readonly second: boolean } | undefined;
  sealed = false;
  dropped = false;
  /** Known once the master has assigned it. */
  partitions: Interval | undefined;
  sizeBytes = 0;
  /** How many it has taken, with those that it has discarded since. */
  batches = 0;
  readonly counted = new CountedAttempts();
  /** What the counted attempts have put in each of its partitions, while it takes pushes. */
  partitionBytes: Float64Array | undefined;
  /** The same, in the range's earlier epochs. */
  carriedBytes: readonly number[] = [];
  /** The batches and index pages that the last scrub could not read back. */
  damage = new Set<string>();
  /** A scrub took something away, and no top-up has followed. */
  needsTopUp = false;
  /** Recovered after an unclean stop, and not scrubbed since. */
  unchecked = false;

  constructor(shuffle: StoredShuffle, key: CopyKey) {
    this.shuffle = shuffle;
    this.key = key;
  }

  seal(): void {
    this.sealed = true;
    this.intake = undefined;
    this.partitionBytes = undefined;
    this.carriedBytes = [];
  }

  /** Takes note of what a stream has gained. */
  grow(stream: Stream, batches: number, sizeBytes: number): void {
    this.batches += batches;
    this.sizeBytes += sizeBytes;
    this.counted.grow(stream, sizeBytes);
  }

  discard(stream: Stream): void {
    stream.discarded = true;
    this.streams.delete(stream.attempt);
    this.sizeBytes -= stream.sizeBytes;
    this.counted.remove(stream);
  }

  stream(attempt: string, map: number): Stream {
    return getOrAdd(this.streams, attempt, () => ({
      copy: this,
      attempt,
      map,
      held: new IntervalSet(),
      length: 0,
      hasManifest: false,
      sizeBytes: 0,
      discarded: false,
      cacheKey: newCacheKey(),
    }));
  }
}
