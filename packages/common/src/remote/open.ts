import type { Settings } from '../settings/keys.ts';
import { FileStore } from './file-store.ts';
import type { ObjectStore } from './object-store.ts';

/** Gives the store that the settings name, if any. It asks nothing of the store yet. */
export async function openObjectStore(settings: Settings): Promise<ObjectStore | undefined> {
  const address = settings['storage.remote'];
  if (address?.scheme !== 's3') return address && new FileStore(address.root, callsInFlight(settings));
  // The AWS SDK takes time and memory to load, which no other cluster should pay.
  const { S3Store } = await import('./s3-store.ts');
  return S3Store.open(address, {
    endpoint: settings['storage.remote.endpoint'],
    pathStyle: settings['storage.remote.pathStyle'],
  });
}

/** Each of a worker's threads opens a store. Together they take up to half of libuv's threads, which are 4 unless set. */
function callsInFlight(settings: Settings): number {
  const pool = Number(process.env.UV_THREADPOOL_SIZE) || 4;
  return Math.max(1, Math.min(16, Math.floor(pool / 2 / settings['worker.threads'])));
}
