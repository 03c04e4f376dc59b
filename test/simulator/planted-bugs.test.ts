// A simulator that never fails proves nothing. Each of these bugs must be caught by some seed.
import { afterEach, expect, test, vi } from 'vitest';
import { Counters } from '#client/read/counters';
import { RangeStream } from '#client/write/range-stream';
import { Separation } from '#master/healing/separation';
import { Catalog } from '#master/state/catalog';
import { Journal } from '#master/store/journal';
import { Forwarder } from '#worker/replication/forwarder';
import { Arena } from '#worker/storage/pool/arena';
import { Segments } from '#worker/storage/medium/segments';
import { Storage } from '#worker/storage/storage';
import { runSeed } from './run-seed.ts';

/** Replaces a method by one that may call the original. */
function plant<T extends object, K extends keyof T>(
  prototype: T,
  name: K,
  bug: T[K] extends (...args: infer A) => infer R
    ? (original: (...args: A) => R, self: T, ...args: A) => R
    : never,
) {
  type Method = (...args: unknown[]) => unknown;
  const original = prototype[name] as Method;
  vi.spyOn(prototype as Record<'method', Method>, name as 'method').mockImplementation(function (
    this: T,
    ...args
  ) {
    return (bug as Method)(original.bind(this), this, ...args);
  });
}

const BUGS: Record<string, [symptom: RegExp, plant: () => void]> = {
  'a reader resumes from the start and takes duplicates': [
    /wrong/,
    () => {
      plant(Counters.prototype, 'starts', () => ({ startAttempts: [], startNumbers: [] }));
      plant(Counters.prototype, 'take', (take, self, attempt, batch) => {
        const again = batch.partition === self.partition && batch.fragment === 0;
        return take(attempt, batch) || again;
      });
    },
  ],
  'a writer takes a busy reply for an acknowledgement': [
    /DataLostError|wrong|did not|no progress/,
    () =>
      plant(RangeStream.prototype, 'settle', (settle, _, section, outcome) =>
        settle(section, outcome === 'BUSY' ? 'STORED' : outcome),
      ),
  ],
  'a writer forgets a request whose connection was reset': [
    /hang|no push was acknowledged/,
    () =>
      plant(RangeStream.prototype, 'settle', (settle, _, section, outcome) =>
        outcome === 'RESET' ? [] : settle(section, outcome),
      ),
  ],
  'the first copy acknowledges without forwarding': [
    /DataLostError|lost under one fault/,
    () =>
      plant(Forwarder.prototype, 'forward', (_, __, ___, push) =>
        Promise.resolve(push.sections.map(() => ({ outcome: 'STORED' as const, detail: '' }))),
      ),
  ],
  'the pool is freed while its batches are still needed': [
    /./,
    () => plant(Arena.prototype, 'pin', () => undefined),
  ],
  'sync skips the fsync': [
    /DataLostError|lost after sync/,
    () => plant(Segments.prototype, 'sync', () => Promise.resolve()),
  ],
  'the master answers before it has stored': [
    /./,
    () => plant(Journal.prototype, 'afterStored', (_, __, action) => action()),
  ],
  'a restarted copy is not topped up': [
    /DataLostError|lost under one fault/,
    () =>
      plant(Catalog.prototype, 'updateLocation', (update, _, location, change) =>
        update(location, { ...change, uneven: false }),
      ),
  ],
  'copies that share a host stay there': [
    /crowded/,
    () => plant(Separation.prototype, 'isCrowded', () => false),
  ],
  'a deleted shuffle stays on its workers': [
    /back to zero/,
    () => plant(Storage.prototype, 'dropShuffle', () => undefined),
  ],
};

/** Among all kinds of fault, these bugs take hundreds of seeds to meet. Their searches inject one kind. */
const ONLY_FAULT: Record<string, string> = {
  'a reader resumes from the start and takes duplicates': 'kill',
  'a writer forgets a request whose connection was reset': 'kill',
  'the master answers before it has stored': 'master killed',
  'a restarted copy is not topped up': 'kill',
  'copies that share a host stay there': 'kill',
};

afterEach(() => vi.restoreAllMocks());

test.each(Object.keys(BUGS))('catches it when %s', { timeout: 300_000 }, async (name) => {
  const [symptom, plantIt] = BUGS[name]!;
  plantIt();
  let failure: string | undefined;
  for (let seed = 0; seed < 2000 && !failure; seed++) {
    await runSeed(seed, { onlyFault: ONLY_FAULT[name] }).catch(
      (error: Error) => (failure = error.message.split('\n')[0]),
    );
    // The spies would otherwise keep every call's arguments.
    vi.clearAllMocks();
  }
  expect(failure).toMatch(symptom);
});
