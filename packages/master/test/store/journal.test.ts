import fc from 'fast-check';
import { expect, it, vi } from 'vitest';
import { deferred, type Deferred } from '#common/runtime/waiting';
import { listOf, SEEDED, settle } from '../../../../test/support/property.ts';
import { Journal } from '../../src/store/journal.ts';
import type { Change, KeyValueStore } from '../../src/store/key-value-store.ts';

/** Its writes end when the test says so. */
function manualJournal(): { journal: Journal; writes: { keys: string[]; done: Deferred<void> }[] } {
  const writes: { keys: string[]; done: Deferred<void> }[] = [];
  const write = (changes: readonly Change[]): Promise<void> => {
    const done = deferred();
    writes.push({ keys: changes.map(({ key }) => key), done });
    return done.promise;
  };
  return { journal: new Journal({ write } as KeyValueStore), writes };
}

it('writes one step atomically, and then together all that gathered meanwhile', async () => {
  const { journal, writes } = manualJournal();
  for (const step of [['a', 'b'], ['c'], ['d']]) {
    for (const key of step) journal.record({ key });
    await settle();
  }
  expect(writes).toHaveLength(1);
  writes[0]!.done.resolve();
  await settle();
  expect(writes.map(({ keys }) => keys.join(''))).toEqual(['ab', 'cd']);
});

it('runs actions in order, each after every change recorded before it is stored', async () => {
  const step = fc.constantFrom('record', 'act', 'yield', 'finish');
  const property = fc.asyncProperty(listOf(step, 40), async (steps) => {
    const { journal, writes } = manualJournal();
    const [recorded, stored]: [string[], string[]] = [[], []];
    const ran: { place: number; early: boolean }[] = [];
    const last = ['yield', 'finish', 'yield', 'finish', 'yield'];
    for (const [place, step] of [...steps, ...last].entries()) {
      const needed = recorded.length;
      if (step === 'record') journal.record({ key: recorded[recorded.push(`${place}`) - 1]! });
      if (step === 'act') journal.afterStored(() => ran.push({ place, early: stored.length < needed }));
      if (step === 'yield') await settle();
      const write = step === 'finish' ? writes.shift() : undefined;
      stored.push(...(write?.keys ?? []));
      write?.done.resolve();
    }
    expect(stored).toEqual(recorded);
    expect(ran).toEqual(steps.flatMap((step, place) => (step === 'act' ? { place, early: false } : [])));
  });
  await fc.assert(property, SEEDED);
});

it('lets nothing out, and writes no more, after a write fails', async () => {
  const { journal, writes } = manualJournal();
  const action = vi.fn();
  journal.record({ key: 'a' });
  journal.afterStored(action);
  await settle();
  writes[0]!.done.reject(new Error('no space'));
  await expect(journal.failed).rejects.toThrow('the master cannot write its store: no space');
  journal.record({ key: 'b' });
  journal.afterStored(action);
  await settle();
  expect(action).not.toHaveBeenCalled();
  expect(writes).toHaveLength(1);
});
