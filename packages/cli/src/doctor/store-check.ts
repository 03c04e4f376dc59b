import { randomBytes } from 'node:crypto';
import { rmdir } from 'node:fs/promises';
import { join } from 'node:path';
import { openObjectStore } from '#common/remote/open';
import { probe } from '#common/remote/probe';
import { abortable, ignore } from '#common/runtime/waiting';
import type { Settings } from '#common/settings/keys';
import { attempt, type Finding } from './finding.ts';

const TIMEOUT_MS = 15_000;

/** Whether this host, with this user's credentials, can use the object store, if the settings name one. */
export async function checkStore(settings: Settings): Promise<Finding[]> {
  const address = settings['storage.remote'];
  if (!address) return [];
  const finding = await attempt('object store', async () => {
    const store = (await openObjectStore(settings))!;
    // The daemons' own folder would be closed to them, if another user made it.
    const folder = `doctor-${randomBytes(8).toString('hex')}`;
    try {
      await probe(store, folder, TIMEOUT_MS);
      // The sweep needs this, and S3 has a permission for it alone.
      for await (const page of store.listUnfinished(folder, AbortSignal.timeout(TIMEOUT_MS))) void page;
      return `a small object was written, read, listed and removed in ${store.name}`;
    } finally {
      store.close();
      if (address.scheme === 'file')
        await abortable(rmdir(join(address.root, folder)), AbortSignal.timeout(1000)).catch(ignore);
    }
  });
  return [finding];
}
