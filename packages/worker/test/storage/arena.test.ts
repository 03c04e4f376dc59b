import fc from 'fast-check';
import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { systemClock } from '#common/runtime/clock';
import { below, listOf, SEEDED, settle } from '../../../../test/support/property.ts';
import { Arena, type ReserveRequest, type Reservation } from '../../src/storage/pool/arena.ts';

const push = (sizeBytes: number): ReserveRequest => ({ sizeBytes, replica: false });
const replica = (sizeBytes: number): ReserveRequest => ({ sizeBytes, replica: true });

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

it('never reserves a byte twice, keeps its reserve, and is whole again when all is released', () => {
  const step = fc.record({ release: fc.boolean(), pick: below(1000), replica: fc.boolean() });
  const property = fc.property(fc.integer({ min: 1, max: 9 }), listOf(step, 200), (buffers, steps) => {
    const arena = new Arena(buffers, 64, systemClock);
    const held: { reservation: Reservation; mark: number }[] = [];
    const release = (index: number): void => {
      for (const { reservation, mark } of held.splice(index, 1)) {
        expect(reservation.bytes.every((byte) => byte === mark)).toBe(true);
        reservation.release();
      }
    };
    for (const [mark, { pick, ...step }] of steps.entries()) {
      if (step.release) release(pick % (held.length + 2));
      const sizeBytes = 1 + (pick % (pick % 3 === 0 ? arena.maxReservationBytes : 24));
      const reservation = step.release ? undefined : arena.take({ sizeBytes, replica: step.replica });
      if (!reservation) continue;
      held.push({ reservation, mark });
      expect(reservation.bytes.fill(mark).length).toBe(sizeBytes);
      expect(arena.usedBytes).toBe(held.reduce((sum, one) => sum + one.reservation.bytes.length, 0));
      expect(arena.usedBytes).toBeLessThanOrEqual(arena.capacityBytes * (step.replica ? 1 : 7 / 8));
    }
    while (held.length > 0) release(0);
    expect(arena.take(replica(arena.capacityBytes))).toBeDefined();
  });
  fc.assert(property, SEEDED);
});

it('takes forwarded pushes when it is full for clients, even past those who wait', () => {
  const arena = new Arena(8, 64, systemClock);
  for (let count = 0; count < 7; count++) expect(arena.take(push(64))).toBeDefined();
  expect(arena.take(push(1))).toBeUndefined();
  void arena.wait(push(1), 100);
  expect(arena.take(replica(64))).toBeDefined();
});

it('keeps a reservation until its keeper frees it too, and refuses a second release', () => {
  const arena = new Arena(2, 64, systemClock);
  const reservation = arena.take(push(10))!;
  const address = reservation.keep();
  reservation.release();
  expect([arena.usedBytes, arena.take(replica(128))]).toEqual([10, undefined]);
  arena.free(address, 10, undefined);
  expect(arena.take(replica(128))).toBeDefined();
  expect(() => reservation.release()).toThrow('released twice');
});

it('serves waiters in order, so that small pushes cannot starve a large one', async () => {
  const arena = new Arena(8, 64, systemClock);
  const reservations = Array.from({ length: 7 }, () => arena.take(push(64))!);
  const served: (number | undefined)[] = [];
  for (const size of [128, 10])
    void arena.wait(push(size), 100).then((one) => served.push(one?.bytes.length));
  reservations[0]!.release();
  await settle();
  expect(served).toEqual([]);
  expect(arena.take(push(10))).toBeUndefined();
  reservations[1]!.release();
  reservations[2]!.release();
  await settle();
  expect(served).toEqual([128, 10]);
  expect([arena.starved, vi.getTimerCount()]).toEqual([false, 0]);
});

it('lets nobody wait after a timeout, until something is freed', async () => {
  const arena = new Arena(8, 64, systemClock);
  const reservations = Array.from({ length: 7 }, () => arena.take(push(64))!);
  const first = arena.wait(push(128), 100);
  await vi.advanceTimersByTimeAsync(100);
  expect([await first, await arena.wait(push(128), 100), arena.starved]).toEqual([
    undefined,
    undefined,
    true,
  ]);
  reservations[0]!.release();
  const third = arena.wait(push(128), 100);
  reservations[1]!.release();
  expect(await third).toBeDefined();
});

it('keeps room for a small tenant beside one that would fill the pool, and serves it first', async () => {
  const arena = new Arena(16, 64, systemClock);
  const claim = (tenant: string) => ({ sizeBytes: 64, replica: false, tenant });
  const fill = (tenant: string) =>
    Array.from({ length: 16 }, () => arena.take(claim(tenant))).filter(Boolean);
  const alone = fill('flood');
  expect(alone).toHaveLength(14);

  const [flood, small] = [arena.wait(claim('flood'), 60_000), arena.wait(claim('small'), 60_000)];
  alone.pop()!.release();
  (await small)!.release();
  expect(arena.usedBytes).toBe(13 * 64);
  for (const reservation of alone) reservation!.release();
  (await flood)!.release();
  expect([fill('flood').length, fill('small').length]).toEqual([10, 4]);
});
