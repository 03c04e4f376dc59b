// Apache Apex's certification: a generator feeds a counter. Each window of tuples is a map, which the counter follows.
import type { Shuffle } from '#client/index';
import { ShoalError } from '#common/errors';
import { MIB } from '#common/protocol/limits';
import { matchesEnds, sourceOf, startOf } from './workload.ts';

const WINDOW_BYTES = 2 * MIB;
/** As in Apex, the generator goes on while earlier windows are on their way. */
const WINDOWS_AHEAD = 2;

export interface Flow {
  readonly tupleBytes: number;
  readonly arrays: 'reused' | 'fresh';
  readonly durationMs: number;
}

/** All processes of a machine share this clock. */
function nowMs(): number {
  return Number(process.hrtime.bigint()) / 1e6;
}

/** Gives the time at which each window began. */
export async function generate(
  shuffle: Shuffle,
  { tupleBytes, arrays, durationMs }: Flow,
): Promise<number[]> {
  const source = sourceOf();
  const count = WINDOW_BYTES / tupleBytes;
  const reused = new Uint8Array(source.subarray(0, tupleBytes));
  const tupleAt = (number: number): Uint8Array => {
    const tuple = arrays === 'fresh' ? reused.slice() : reused;
    const start = startOf(number, tupleBytes);
    for (let head = 0, tail = tupleBytes - 1; head < 4; head++, tail--) {
      tuple[head] = source[start + head]!;
      tuple[tail] = source[start + tail]!;
    }
    return tuple;
  };
  const window = async (map: number): Promise<void> => {
    const writer = shuffle.writer(map);
    const fill = (from: number): number => {
      let index = from;
      while (index < count && writer.write(0, tupleAt(map * count + index++)));
      return index;
    };
    for (let next = fill(0); next < count; next = fill(next)) await writer.drain();
    await writer.commit();
  };
  const began: number[] = [];
  const lane = async (): Promise<void> => {
    while (nowMs() - (began[0] ?? Infinity) < durationMs) await window(began.push(nowMs()) - 1);
  };
  await Promise.all(Array.from({ length: WINDOWS_AHEAD }, lane));
  await shuffle.seal({ maps: began.length });
  return began;
}

/** Checks each tuple's place, length and ends. Gives how many there were, and when each window's last one came. */
export async function count(
  shuffle: Shuffle,
  { tupleBytes }: Flow,
): Promise<{ tuples: number; ended: number[] }> {
  const source = sourceOf();
  const perWindow = WINDOW_BYTES / tupleBytes;
  const [seen, ended]: [number[], number[]] = [[], []];
  const check = (tuples: Iterable<Uint8Array>, map: number): void => {
    let index = seen[map] ?? 0;
    for (const tuple of tuples) {
      if (
        tuple.length !== tupleBytes ||
        !matchesEnds(tuple, source, startOf(map * perWindow + index++, tupleBytes))
      )
        throw new ShoalError('INTERNAL', `tuple ${index - 1} of window ${map} arrived different`);
    }
    [seen[map], ended[map]] = [index, nowMs()];
  };
  for await (const batch of shuffle.read(0, { follow: true })) check(batch, batch.map);
  const { maps = 0 } = await shuffle.status();
  if (seen.filter((tuples) => tuples === perWindow).length !== maps)
    throw new ShoalError('INTERNAL', `not all of ${maps} windows arrived with ${perWindow} tuples`);
  return { tuples: maps * perWindow, ended };
}
