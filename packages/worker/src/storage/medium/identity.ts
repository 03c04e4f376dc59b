import { join } from 'node:path';
import { hasCode, ShoalError } from '#common/errors';
import type { Disk } from '../../disk/disk.ts';
import { diskFault } from '../../disk/disk-faults.ts';
import { STORE_FORMAT } from '../index/block-format.ts';

/** Shoal touches nothing else in a base directory. */
export const OWN_FOLDER = 'shoal-worker';
export const IDENTITY_FILE = 'store.json';

/** Says whose a store's folder is. */
export interface Identity {
  readonly format: number;
  readonly cluster: string;
  readonly store: string;
  readonly worker: string;
}

export function hasIds(record: Partial<Pick<Identity, 'store' | 'worker'>> | null): boolean {
  return /^[0-9a-f]{16}:[0-9a-f]{16}$/.test(`${record?.store}:${record?.worker}`);
}

/** Gives undefined for a directory that has no store yet. */
export async function readIdentity(disk: Disk, base: string): Promise<Identity | undefined> {
  try {
    const text = (await disk.readFile(join(base, OWN_FOLDER, IDENTITY_FILE))).toString();
    const identity = JSON.parse(text) as Identity | null;
    // A newer format may name its store in another way.
    if (identity && (hasIds(identity) || identity.format > STORE_FORMAT)) return identity;
  } catch (error) {
    if (hasCode(error, 'ENOENT')) return undefined;
    if (!(error instanceof SyntaxError)) throw error;
  }
  throw diskFault(`${OWN_FOLDER}/${IDENTITY_FILE} is damaged`);
}

export function checkIdentity(base: string, identity: Identity, cluster: string): void {
  if (identity.format > STORE_FORMAT) {
    const problem = `has format ${identity.format}, and this release reads up to ${STORE_FORMAT}: upgrade Shoal`;
    throw new ShoalError('UNSUPPORTED', `directory ${base} ${problem}`);
  }
  if (identity.cluster !== cluster) {
    const names = `cluster ${JSON.stringify(identity.cluster)}, and rss.cluster.name is ${JSON.stringify(cluster)}`;
    throw new ShoalError('INVALID_CONFIG', `directory ${base} belongs to ${names}`);
  }
}

/** Replaces a small file in one step. */
export async function writeJson(disk: Disk, path: string, value: object, draftSuffix = 'new'): Promise<void> {
  const draft = `${path}.${draftSuffix}`;
  await disk.writeFile(draft, Buffer.from(`${JSON.stringify(value)}\n`));
  await disk.sync(draft);
  await disk.rename(draft, path);
}
