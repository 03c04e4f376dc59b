import { getOrAdd } from '#common/collections';
import { addHeavyKeys, heaviestFirst, MAX_FEEDS } from '#common/protocol/heavy-keys';
import { IntervalSet } from '#common/protocol/interval-set';
import type { ContentsInit, Feed, HeavyKey, Survey, SurveyedCopy } from '#common/protocol/messages';
import { coalesce, ignore } from '#common/runtime/waiting';
import { visitManifests } from '../fetch/manifests.ts';
import type { ManifestView } from '../manifest-format.ts';
import type { Copy, Storage } from '../storage/index.ts';

const KEYS_GIVEN = 100;

/** Tells the master what the manifests in copies say. A copy that is absent or cannot be read is left out. */
export class Surveyor {
  readonly #storage: Storage;
  /** An open page asks again and again, so each copy's sums are kept, and only new manifests are read. */
  readonly #updaters = new WeakMap<Copy, () => Promise<Sums>>();

  constructor(storage: Storage) {
    this.#storage = storage;
  }

  async survey(request: Survey): Promise<ContentsInit[]> {
    const all: ContentsInit[] = [];
    for (const asked of request.copies) {
      const contents = await this.#contents(asked, request).catch(ignore);
      if (contents) all.push({ ...contents, key: asked.key });
    }
    return all;
  }

  async #contents({ key, maps }: SurveyedCopy, request: Survey): Promise<ContentsInit | undefined> {
    const copy = await this.#storage.open(key);
    if (!copy.partitions) return undefined;
    if (request.partitions.length > 0) return { feeds: await this.#feeds(copy, new Set(request.partitions)) };
    if (maps.length === 0) {
      const update = this.#updaters.get(copy) ?? this.#updater(copy);
      return (await update()).contents(request.keys);
    }
    const [sums, wanted] = [new Sums(copy), new IntervalSet(maps)];
    await this.#visit(copy, (map) => wanted.has(map), sums.add.bind(sums));
    return sums.contents(request.keys);
  }

  #updater(copy: Copy): () => Promise<Sums> {
    let sums = new Sums(copy);
    const update = coalesce(async () => {
      if (sums.version !== copy.counted.version) sums = new Sums(copy);
      await this.#visit(copy, (map) => !sums.maps.has(map), sums.add.bind(sums));
      return sums;
    });
    this.#updaters.set(copy, update);
    return update;
  }

  /** Gives each partition's largest maps by records, and those by bytes. */
  async #feeds(copy: Copy, wanted: ReadonlySet<number>): Promise<Feed[]> {
    const leaders = { records: new Map<number, Feed[]>(), rawBytes: new Map<number, Feed[]>() };
    const rank = (feed: Feed, measure: keyof typeof leaders): void => {
      const best = getOrAdd(leaders[measure], feed.partition, () => []);
      if (feed[measure] <= (best[MAX_FEEDS - 1]?.[measure] ?? -1)) return;
      best.push(feed);
      best.sort((a, b) => b[measure] - a[measure]).splice(MAX_FEEDS);
    };
    await this.#visit(
      copy,
      () => true,
      (map, { length, partitions, records, bytes }) => {
        for (let at = 0; at < length; at++) {
          if (!wanted.has(partitions[at]!)) continue;
          const feed = {
            partition: partitions[at]!,
            map,
            records: records[at]!,
            rawBytes: bytes[at]!,
            share: 0,
          };
          rank(feed, 'records');
          rank(feed, 'rawBytes');
        }
      },
    );
    return [...new Set([...leaders.records.values(), ...leaders.rawBytes.values()].flat())];
  }

  #visit(
    copy: Copy,
    wants: (map: number) => boolean,
    use: (map: number, manifest: ManifestView) => void,
  ): Promise<void> {
    const { attempts, counted } = copy;
    const counts = (attempt: number): boolean =>
      counted.includes(attempts.mapOf(attempt), attempt) && wants(attempts.mapOf(attempt));
    return visitManifests(
      this.#storage,
      copy,
      { wants: (batches, row) => counts(batches.attempt(row)) },
      (attempt, manifest) => use(attempts.mapOf(attempt), manifest),
    );
  }
}

/** Adds up one manifest of each map. */
class Sums {
  readonly maps = new IntervalSet();
  /** The sums are for this version of the copy's counted attempts. */
  readonly version: number;
  readonly #from: number;
  readonly #records: Float64Array;
  readonly #rawBytes: Float64Array;
  readonly #keys = new Map<string, HeavyKey>();

  constructor({ partitions, counted }: Copy) {
    this.version = counted.version;
    this.#from = partitions!.from;
    this.#records = new Float64Array(partitions!.to - this.#from);
    this.#rawBytes = new Float64Array(this.#records.length);
  }

  add(map: number, { length, partitions, records, bytes, keys }: ManifestView): void {
    if (this.maps.has(map)) return;
    addHeavyKeys(this.#keys, keys());
    this.maps.add(map);
    for (let at = 0; at < length; at++) {
      this.#records[partitions[at]! - this.#from]! += records[at]!;
      this.#rawBytes[partitions[at]! - this.#from]! += bytes[at]!;
    }
  }

  contents(withKeys: boolean): ContentsInit {
    return {
      maps: [...this.maps.intervals],
      records: [...this.#records],
      rawBytes: [...this.#rawBytes],
      hasKeys: this.#keys.size > 0,
      keys: withKeys ? heaviestFirst(this.#keys.values(), KEYS_GIVEN) : [],
    };
  }
}
