import { ShoalError } from '#common/errors';
import { decode } from '#common/protocol/messages';
import type { Clock } from '#common/runtime/clock';
import { nextTurn } from '#common/runtime/waiting';
import type { Random } from '#common/runtime/random';
import type { Change, KeyValueStore } from '../store/key-value-store.ts';
import { Catalog } from './catalog.ts';
import { FIRST_FORMAT, keys, STATE_FORMAT } from './keys.ts';

/** A new leader must renew its lease while it loads. */
const RECORDS_PER_TURN = 10_000;

interface LoadOptions {
  readonly cluster: string;
  /** Names the store in errors. */
  readonly storeName: string;
  readonly random: Random;
  readonly clock: Clock;
  readonly emit: (change: Change) => void;
}

/** Reads the stored state, or begins a new one with a new id. A store that is refused is not written to. */
export async function loadCatalog(store: KeyValueStore, options: LoadOptions): Promise<Catalog> {
  const { cluster, random, clock, emit } = options;
  let count = 0;
  let catalog: Catalog | undefined;
  for await (const [key, value] of store.entries()) {
    if (++count % RECORDS_PER_TURN === 0) await nextTurn(clock);
    if (catalog) catalog.restore(key, value);
    else catalog = resume(key, value, options);
  }
  catalog ??= new Catalog(
    { format: FIRST_FORMAT, id: random.hex(8), cluster, issued: 0, starts: 0, overrides: [], marker: '' },
    emit,
  );
  catalog.start();
  return catalog;
}

function resume(key: string, value: Uint8Array, { cluster, storeName, emit }: LoadOptions): Catalog {
  if (key !== keys.state)
    throw new ShoalError('INVALID_CONFIG', `${storeName} is not a Shoal master's store`);
  const state = decode('StateRecord', value);
  if (state.format > STATE_FORMAT) {
    const problem = `has format ${state.format}, and this release reads up to ${STATE_FORMAT}: upgrade Shoal`;
    throw new ShoalError('UNSUPPORTED', `${storeName} ${problem}`);
  }
  if (state.cluster !== cluster) {
    const names = `cluster ${JSON.stringify(state.cluster)}, and rss.cluster.name is ${JSON.stringify(cluster)}`;
    throw new ShoalError('INVALID_CONFIG', `${storeName} belongs to ${names}`);
  }
  return new Catalog(state, emit);
}
