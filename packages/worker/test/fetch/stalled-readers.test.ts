import { expect, it, vi } from 'vitest';
import { systemClock } from '#common/runtime/clock';
import { Process, World } from '../../../../test/simulator/world/world.ts';
import { ChunkMemory } from '../../src/fetch/chunk-memory.ts';
import { OpenPlans } from '../../src/fetch/open-plans.ts';

const MIB = 2 ** 20;

function stage() {
  const world = new World(1);
  const memory = new ChunkMemory(new Process(world, 'worker').clock, 2 * MIB, 128 * MIB);
  /** A reader that is sent one chunk, and never takes it. */
  const stall = (batchBytes: number) =>
    memory.inTurn((maxBytes) => {
      const buffer = memory.take(Math.max(batchBytes, Math.floor(maxBytes)));
      let open = true;
      const disconnect = () => open && world.after(0, () => buffer.release(false)) && (open = false);
      buffer.sending(disconnect);
      return { bytes: buffer.bytes, isOpen: () => open };
    });
  return { world, memory, stall };
}

it('cuts smaller chunks as readers stall, and gives each bytes of its own', async () => {
  const { world, stall } = stage();
  const readers = await world.run(() => Promise.all(Array.from({ length: 300 }, () => stall(65_584))));
  expect([readers[0]!.bytes.length, readers.at(-1)!.bytes.length]).toEqual([2 * MIB, 65_584]);
  expect(readers.filter(({ isOpen }) => !isOpen())).toEqual([]);
  readers.forEach(({ bytes }, index) => bytes.fill(index));
  const isOverwritten = ({ bytes }: { bytes: Buffer }, index: number) =>
    bytes[0] !== index % 256 || bytes.at(-1) !== index % 256;
  expect(readers.filter(isOverwritten)).toEqual([]);
});

it('keeps a reader waiting for under 3 s behind 1,000 that stall at once, by disconnecting some', async () => {
  const { world, memory, stall } = stage();
  const readers = await world.run(async () => {
    const stalled = Array.from({ length: 1000 }, () => stall(65_584));
    await memory.inTurn(() => undefined);
    return Promise.all(stalled);
  });
  expect(world.now).toBeLessThan(3000);
  const held = readers.filter(({ isOpen }) => isOpen());
  expect(held.reduce((total, { bytes }) => total + bytes.length, 0)).toBeLessThan(49 * MIB);
});

it('does not lend out again the bytes that a hung read may still write to', () => {
  const memory = new ChunkMemory(systemClock, 16, 16);
  const hung = memory.take(16);
  hung.release(true);
  expect(memory.take(16).bytes.buffer).not.toBe(hung.bytes.buffer);
});

it('closes the cursors unused for longest, when there are too many batches or after ten minutes', () => {
  let now = 0;
  const plans = new OpenPlans({ ...systemClock, now: () => now });
  const closes = [vi.fn(), vi.fn(), vi.fn()];
  const closed = (): number[] => closes.map(({ mock }) => mock.calls.length);
  for (const index of [0, 1, 0, 2]) plans.used(closes[index]!, 900_000);
  expect(closed()).toEqual([0, 1, 0]);
  now = 600_000;
  plans.used(closes[2]!, 900_000);
  expect(closed()).toEqual([1, 1, 0]);
});
