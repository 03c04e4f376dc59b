import { expect, it, vi } from 'vitest';
import { systemClock } from '#common/runtime/clock';
import { settle } from '../../../../test/support/property.ts';
import { ChunkBuffers } from '../../src/fetch/chunk-buffers.ts';
import { OpenPlans } from '../../src/fetch/open-plans.ts';
import type { StoredShuffle } from '../../src/storage/stored-shuffle.ts';

it("leaves chunk buffers to others while one tenant's readers are stalled", async () => {
  const buffers = new ChunkBuffers(16);
  const lent: string[] = [];
  for (const tenant of [...Array<string>(100).fill('stalled'), 'other']) {
    const shuffle = { store: { id: 'store' }, tenant } as StoredShuffle;
    void buffers.lend(shuffle, 16, () => new Promise(() => lent.push(tenant)));
  }
  await settle();
  expect(lent).toEqual([...Array<string>(8).fill('stalled'), 'other']);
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
