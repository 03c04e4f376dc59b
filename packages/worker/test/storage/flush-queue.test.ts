import { pino } from 'pino';
import { expect, it } from 'vitest';
import { systemClock } from '#common/runtime/clock';
import { deferred } from '#common/runtime/waiting';
import { settle } from '../../../../test/support/property.ts';
import { FlushQueue } from '../../src/storage/flush/flush-queue.ts';

function stage(concurrency = 1, maxUnflushedBytes = Infinity) {
  const time = { now: 0 };
  const arena = { starved: false, capacityBytes: 1000 };
  const clock = { ...systemClock, now: () => time.now };
  const log = pino({ level: 'silent' });
  const queue = new FlushQueue({
    arena,
    clock,
    log,
    directory: '/disk',
    concurrency,
    maxAgeMs: 10_000,
    maxUnflushedBytes: () => maxUnflushedBytes,
  });
  const started: string[] = [];
  /** Pools a shuffle's batches, and gives the function that ends its flush. */
  const pool = (id: string, sizeBytes: number, batches = 1) => {
    let flushing = deferred();
    const held = { sizeBytes, batches, oldestAt: time.now };
    const shuffle = { id, pool: held, flush: () => (started.push(id), (flushing = deferred()).promise) };
    queue.count(shuffle, batches, sizeBytes);
    queue.pump();
    const end = (written: boolean) => {
      if (written) queue.count(Object.assign(shuffle, { pool: { batches: 0 } }), -batches, -sizeBytes);
      queue.ended(written);
      flushing.resolve();
      return settle();
    };
    return { end, isHeldUp: () => queue.hasTooManyBatches(shuffle) };
  };
  return { time, arena, queue, started, pool };
}

it('flushes the largest shuffle at 40% of the pool, and no more than that calls for', () => {
  const { started, pool } = stage(4);
  pool('small', 100);
  pool('large', 299);
  expect(started).toEqual([]);
  pool('tiny', 1);
  expect(started).toEqual(['large']);
});

it('flushes sooner for a push that waits, and on a disk with little room', () => {
  const [starved, tight] = [stage(), stage(1, 100)];
  starved.arena.starved = true;
  for (const { pool } of [starved, tight]) pool('one', 40);
  expect([starved.started, tight.started]).toEqual([['one'], ['one']]);
});

it('flushes by age, the oldest first, before the limit has passed', async () => {
  const { time, queue, started, pool } = stage();
  const old = pool('old', 1);
  time.now = 500;
  pool('younger', 2);
  time.now = 5000;
  pool('young', 3);
  time.now = 9500;
  queue.tick(1000);
  expect([started, queue.length]).toEqual([['old'], 2]);
  await old.end(true);
  expect(started).toEqual(['old', 'younger']);
});

it('pauses for 2 s after a failure, and says that it is blocked until a flush succeeds', async () => {
  const { time, queue, started, pool } = stage();
  const one = pool('one', 500);
  await one.end(false);
  expect([started.length, queue.backlog.blocked]).toEqual([1, true]);
  time.now = 2000;
  queue.tick(1000);
  await one.end(true);
  expect([started.length, queue.backlog]).toEqual([2, { bytes: 0, batches: 0, blocked: false }]);
});

it('holds up a shuffle with very many batches, and not its neighbour', () => {
  const { started, pool } = stage();
  const [many, few] = [pool('many', 10, 250_000), pool('few', 1)];
  expect([started, many.isHeldUp(), few.isHeldUp()]).toEqual([['many'], true, false]);
});
