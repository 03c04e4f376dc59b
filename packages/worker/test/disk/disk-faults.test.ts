import { expect, it } from 'vitest';
import { Process, World } from '../../../../test/simulator/world/world.ts';
import type { Disk } from '../../src/disk/disk.ts';
import { watchOperation } from '../../src/disk/disk-faults.ts';

it.each([
  [0, 10_000],
  [60_000, 70_000],
])(
  'with the thread pool held up for %i ms, an operation is overdue after %i ms',
  async (heldUpMs, overdueMs) => {
    const world = new World(1);
    const disk = { awaitTurn: () => world.sleep(heldUpMs - world.now) } as Disk;
    const { clock } = new Process(world, 'worker');
    await world.run(() => new Promise<void>((resolve) => watchOperation({ disk, clock }, 10_000, resolve)));
    expect(world.now).toBe(overdueMs);
  },
);
