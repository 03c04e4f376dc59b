import { partitionsOf, rangeOf } from '#common/protocol/ids';
import { ignore } from '#common/runtime/waiting';
import type { Span } from '../api.ts';
import type { Reading } from './copy-walk.ts';
import { Counters } from './counters.ts';
import { gatherManifests } from './manifests.ts';

/** Ranges whose manifests are asked for at once, which saves a round trip for each. */
const RANGES_AHEAD = 4;

/** Some partitions of one range, whose manifests are known. */
export interface Window {
  readonly range: number;
  readonly to: number;
  readonly counters: Counters;
}

/** Covers a span in order. A caller that leaves early must abort the reading's signal. */
export async function* windowsOf(reading: Reading, span: Span): AsyncGenerator<Window, void> {
  const { shape } = reading.view;
  const endOfRange = (from: number): number =>
    Math.min(span.to, partitionsOf(shape, rangeOf(shape, from)).to);
  const windowAt = async (from: number): Promise<Window> => {
    const range = rangeOf(shape, from);
    const { to, answers } = await gatherManifests(reading, range, { from, to: endOfRange(from) });
    return { range, to, counters: new Counters(answers, to) };
  };
  const ahead = new Map<number, Promise<Window>>();
  for (let from = span.from, next = from; from < span.to;) {
    for (; next < span.to && ahead.size < RANGES_AHEAD; next = endOfRange(next)) {
      const window = windowAt(next);
      // It is thrown in its turn.
      window.catch(ignore);
      ahead.set(next, window);
    }
    const window = await (ahead.get(from) ?? windowAt(from));
    ahead.delete(from);
    yield window;
    from = window.to;
  }
}
