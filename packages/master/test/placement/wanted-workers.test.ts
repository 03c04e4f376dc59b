import { expect, test } from 'vitest';
import type { ApplicationStatus, WorkerStatus } from '#common/protocol/messages';
import { WantedWorkers } from '../../src/placement/wanted-workers.ts';

const applications = [{} as ApplicationStatus];

/** Each has room for 100 bytes. */
function some(
  count: number,
  { stored = 0, busy = 0, waitingPushes = 0, state = 'active', health = 'healthy' } = {},
): WorkerStatus[] {
  const stores = [{ health, storedBytes: stored, freeBytes: 100 - stored }];
  const vitals = state === 'unreachable' ? null : { busy, waitingPushes };
  return Array<WorkerStatus>(count).fill({ state, stores, vitals, storedBytes: stored } as WorkerStatus);
}

test.each([
  ['no worker', [], 2, 2],
  ['idle workers', some(9), 2, 2],
  ['disks that are half full', some(10, { stored: 50 }), 8, 2],
  ['full disks', some(10, { stored: 100 }), 15, 2],
  ['failed disks', [...some(4, { stored: 60 }), ...some(4, { health: 'failed' })], 4, 2],
  ['busy workers', some(4, { busy: 0.9 }), 6, 6],
  ['short waits for the pool', some(4, { busy: 0.4, waitingPushes: 0.5 }), 3, 3],
  ['writers held back by disks with room', some(4, { waitingPushes: 30 }), 6, 6],
  ['writers held back by full disks', some(10, { stored: 90, busy: 0.2, waitingPushes: 30 }), 15, 3],
  [
    'a restart',
    ['active', 'active', 'stopping', 'unreachable'].flatMap((state) => some(1, { stored: 60, state })),
    4,
    2,
  ],
  ['workers that go', ['lost', 'decommissioning'].flatMap((state) => some(3, { stored: 90, state })), 2, 2],
  ['an excluded worker', [...some(1), ...some(1, { state: 'excluded' })], 3, 3],
])('with %s, the count without the tier and with it', (_what, workers, ...expected) => {
  const counts = [false, true].map((tier) =>
    new WantedWorkers({ now: () => 0 }, tier).count({ workers, applications }),
  );
  expect(counts).toEqual(expected);
});

test('with no application, no worker is wanted', () => {
  const workers = some(3, { stored: 90, busy: 1 });
  expect(new WantedWorkers({ now: () => 0 }, false).count({ workers, applications: [] })).toBe(0);
});

test('the count stays as it is once the same data and load are spread over that many', () => {
  const wanted = new WantedWorkers({ now: () => 0 }, false);
  const spreadOver = (count: number): number =>
    wanted.count({ workers: some(count, { stored: 300 / count, busy: 3 / count }), applications });
  expect([3, 5, 6].map(spreadOver)).toEqual([5, 5, 5]);
});

test('a burst hardly moves the count, however often it is read, and a lasting load does', () => {
  let now = 0;
  const wanted = new WantedWorkers({ now: () => now }, false);
  const after = (ms: number, busy: number): number => {
    for (const end = now + ms; now < end; now += 100)
      wanted.count({ workers: some(10, { busy }), applications });
    return wanted.count({ workers: some(10, { busy }), applications });
  };
  expect([after(1000, 0.3), after(2000, 1), after(300_000, 1), after(2000, 0.3)]).toEqual([5, 5, 15, 14]);
});
