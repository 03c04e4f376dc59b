import type { Logger } from 'pino';
import { hasCode, messageOf } from '../errors.ts';
import type { Settings } from '../settings/keys.ts';
import type { ObjectStore } from './object-store.ts';
import { openObjectStore } from './open.ts';
import { probe } from './probe.ts';

const PROBE_MS = 5000;

/** Opens the store for a starting daemon. A wrong bucket or credential stops the start, and a store that is away does not. */
export async function openCheckedStore(settings: Settings, log: Logger): Promise<ObjectStore | undefined> {
  const store = await openObjectStore(settings);
  if (!store) return undefined;
  try {
    await probe(store, 'probes', PROBE_MS);
  } catch (error) {
    if (hasCode(error, 'INVALID_CONFIG')) {
      store.close();
      throw error;
    }
    log.warn(`starting without the object store for now: ${messageOf(error)}`);
  }
  return store;
}
