import { LRUCache } from 'lru-cache';
import pLimit from 'p-limit';
import { getOrAdd } from '#common/collections';
import { hasCode, messageOf, ShoalError } from '#common/errors';
import { KIB, MIB } from '#common/protocol/limits';
import type { CopyKey, Interval } from '#common/protocol/messages';
import { objectKey } from '#common/remote/object-names';
import type { ObjectStore, Suffix } from '#common/remote/object-store';
import { download, request } from '#common/remote/calls';
import type { Clock } from '#common/runtime/clock';
import { BAD_CHECKSUM } from '../index/block-index.ts';
import { decodeFooter, decodeSummary } from './object-format.ts';
import { asReadError } from './read-ahead.ts';
import { type ObjectParts, type OpenedObject, StoredObject } from './stored-object.ts';

/** One request for this much usually brings the whole tail. */
const FIRST_READ_BYTES = 256 * KIB;
const MAX_TAIL_BYTES = 8 * MIB;
/** An object counts for this much beside its tables. */
const OBJECT_COST_BYTES = 16 * KIB;
const OPENS_AT_ONCE = 16;
const REQUEST_MS = 60_000;
/** Bytes may also change on their way from the store. */
const TRIES = 3;

interface OpenParts extends ObjectParts {
  readonly store: ObjectStore;
  readonly clock: Clock;
  readonly budgetBytes: number;
  readonly signal: AbortSignal;
}

/** Opens objects as they are asked for, and keeps the last few. So memory does not grow with what is in the store. */
export class OpenObjects {
  readonly #parts: OpenParts;
  readonly #open: LRUCache<string, StoredObject>;
  readonly #opening = new Map<string, Promise<StoredObject>>();
  readonly #turn = pLimit(OPENS_AT_ONCE);

  constructor(parts: OpenParts) {
    this.#parts = parts;
    const maxSize = Math.ceil(parts.budgetBytes);
    // One that is larger than the budget pushes all others out, and stays.
    const sizeCalculation = ({ memoryBytes }: StoredObject): number =>
      Math.min(maxSize, memoryBytes + OBJECT_COST_BYTES);
    this.#open = new LRUCache({ maxSize, sizeCalculation });
  }

  /** It fails with `NOT_FOUND` only if the store works, and the object is gone or beyond reading. */
  async get({ shuffle, store: name }: CopyKey): Promise<StoredObject> {
    const key = objectKey(shuffle, name);
    const open = async (): Promise<StoredObject> => {
      const opened = await this.#turn(() => this.#readInsisting(key)).finally(() =>
        this.#opening.delete(key),
      );
      const object = new StoredObject({ shuffle, store: name }, opened, this.#parts);
      this.#open.set(key, object);
      return object;
    };
    return this.#open.get(key) ?? getOrAdd(this.#opening, key, open);
  }

  forget(shuffle: string): void {
    const prefix = objectKey(shuffle, '');
    for (const key of [...this.#open.keys()]) if (key.startsWith(prefix)) this.#open.delete(key);
  }

  async #readInsisting(key: string): Promise<OpenedObject> {
    for (let tries = 1; ; tries++) {
      try {
        return await this.#read(key);
      } catch (error) {
        if (hasCode(error, BAD_CHECKSUM) && tries < TRIES) continue;
        if (!hasCode(error, BAD_CHECKSUM, 'ENOENT')) throw error;
        await this.#parts.confirmWorking();
        throw new ShoalError('NOT_FOUND', `cannot read ${key}: ${messageOf(error)}`);
      }
    }
  }

  async #read(key: string): Promise<OpenedObject> {
    const { bytes: last, objectBytes } = await this.#download(key, { lastBytes: FIRST_READ_BYTES });
    const footer = decodeFooter(last, objectBytes);
    const keepsTail = footer.tailBytes <= Math.min(MAX_TAIL_BYTES, this.#parts.budgetBytes / 4);
    const wantedBytes = keepsTail ? footer.tailBytes : footer.summaryBytes;
    let end = last;
    if (wantedBytes > last.length) {
      const before = { from: objectBytes - wantedBytes, to: objectBytes - last.length };
      end = Buffer.concat([(await this.#download(key, before)).bytes, last]);
    }
    const summary = decodeSummary(end, footer);
    // A small object is all here already, and is read with no further request.
    const kept =
      end.length === objectBytes ? end : end.subarray(end.length - wantedBytes, keepsTail ? undefined : 0);
    return {
      key,
      sizeBytes: objectBytes,
      summary,
      tail: kept.length === end.length ? end : Buffer.from(kept),
    };
  }

  async #download(key: string, range: Interval | Suffix): ReturnType<typeof download> {
    const { store, clock, signal, metrics } = this.#parts;
    try {
      const got = await request(clock, REQUEST_MS, signal, (own) => download(store, key, range, own));
      metrics.downloadedBytes.inc(got.bytes.length);
      return got;
    } catch (error) {
      throw asReadError(error);
    }
  }
}
