import { randomBytes } from 'node:crypto';
import { ShoalError } from '../errors.ts';
import { ignore, seconds } from '../runtime/waiting.ts';
import type { ObjectStore } from './object-store.ts';

const PROBE_BYTES = 64;
const LONGEST_CLEANING_MS = 2000;

/** Writes, reads, lists and removes a small object, so that a missing permission shows before a job needs it. */
export async function probe(store: ObjectStore, folder: string, timeoutMs: number): Promise<void> {
  const key = `${folder}/probe-${randomBytes(12).toString('hex')}`;
  const signal = AbortSignal.timeout(timeoutMs);
  try {
    await store.makeFolder(folder, signal);
    // SeaweedFS would answer a write to a misspelt bucket by making that bucket.
    await isListed(store, folder, key, signal);
    await writeAndFind(store, folder, key, signal);
    await store.remove([key], signal);
  } catch (error) {
    const isLate = signal.aborted;
    // Even a write that failed may have arrived.
    await store.remove([key], AbortSignal.timeout(Math.min(timeoutMs, LONGEST_CLEANING_MS))).catch(ignore);
    if (!isLate) throw error;
    throw new ShoalError(
      'UNAVAILABLE',
      `${store.name} did not answer within ${seconds(timeoutMs)}: check that its server runs, and that no firewall stands between`,
    );
  }
}

async function writeAndFind(
  store: ObjectStore,
  folder: string,
  key: string,
  signal: AbortSignal,
): Promise<void> {
  const written = randomBytes(PROBE_BYTES);
  await store.put(key, written, signal);

  const { body } = await store.get(key, { lastBytes: PROBE_BYTES / 2 }, signal);
  const pieces: Buffer[] = [];
  for await (const piece of body) pieces.push(Buffer.from(piece));
  if (!Buffer.concat(pieces).equals(written.subarray(PROBE_BYTES / 2)))
    throw new ShoalError('UNAVAILABLE', `${store.name} gave back other bytes than were written to ${key}`);

  if (!(await isListed(store, folder, key, signal)))
    throw new ShoalError('UNAVAILABLE', `${store.name} does not list ${key}, which it has just stored`);
}

async function isListed(
  store: ObjectStore,
  folder: string,
  key: string,
  signal: AbortSignal,
): Promise<boolean> {
  for await (const keys of store.list(folder, signal)) if (keys.includes(key)) return true;
  return false;
}
