import { hasCode, ShoalError } from '../errors.ts';
import type { Interval } from '../protocol/messages.ts';
import type { Clock } from '../runtime/clock.ts';
import { abortable, within } from '../runtime/waiting.ts';
import { markerKey } from './object-names.ts';
import type { ObjectStore, Suffix } from './object-store.ts';

const MARKER_MS = 20_000;
const MARKER_BYTES = 64;

/** Gives a request to the store a deadline. It is aborted at that, or with `signal`. */
export async function request<T>(
  clock: Clock,
  timeoutMs: number,
  signal: AbortSignal,
  send: (signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const own = new AbortController();
  try {
    return await within(
      clock,
      timeoutMs,
      'a request to the object store',
      abortable(send(own.signal), signal),
    );
  } catch (error) {
    own.abort(error);
    throw error;
  }
}

export async function download(
  store: ObjectStore,
  key: string,
  range: Interval | Suffix,
  signal: AbortSignal,
): Promise<{ bytes: Buffer; objectBytes: number }> {
  const { objectBytes, body } = await store.get(key, range, signal);
  const bytes = Buffer.allocUnsafeSlow(
    'lastBytes' in range ? Math.min(range.lastBytes, objectBytes) : range.to - range.from,
  );
  let filled = 0;
  for await (const piece of body) {
    bytes.set(piece, filled);
    filled += piece.length;
  }
  return { bytes, objectBytes };
}

/** Gives the text that the master of this state has put in its marker. */
export async function readMarker(
  store: ObjectStore,
  state: string,
  clock: Clock,
  signal: AbortSignal,
): Promise<string> {
  try {
    const read = (own: AbortSignal): ReturnType<typeof download> =>
      download(store, markerKey(state), { lastBytes: MARKER_BYTES }, own);
    return (await request(clock, MARKER_MS, signal, read)).bytes.toString('latin1');
  } catch (error) {
    if (!hasCode(error, 'NOT_FOUND')) throw error;
    const advice = 'every master and worker needs the same rss.storage.remote, with its file system mounted';
    throw new ShoalError('NOT_FOUND', `${store.name} lacks this cluster's ${markerKey(state)}: ${advice}`);
  }
}
