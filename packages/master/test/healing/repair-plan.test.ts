import { expect, it } from 'vitest';
import { type CopyCondition, planRepair, type RepairNeed } from '../../src/healing/repair-plan.ts';

const CONDITIONS: CopyCondition[] = ['sound', 'troubled', 'leaving', 'away', 'lost'];

/** The copies are in stores a and b, and the spare stores are x and y. */
function plan(conditions: CopyCondition[], spares: number, need: Partial<RepairNeed> = {}) {
  const copies = conditions.map((condition, at) => ({ store: 'ab'[at]!, condition }));
  const choose = (count: number): string[] => ['x', 'y'].slice(0, Math.min(count, spares));
  return planRepair({ copies, uneven: false, wanted: 2, minCopies: 1, ...need }, choose);
}

function steps(sources: string, fill: string, stores: string): object {
  return { sources: [...sources], fill: [...fill], stores: [...stores] };
}

it('adds a copy to a location that was made short, or has lost one', () => {
  expect(plan(['sound'], 2)).toMatchObject(steps('a', 'x', 'ax'));
  expect(plan(['lost', 'sound'], 2)).toMatchObject(steps('b', 'x', 'bx'));
  expect(plan(['sound'], 0)).toBe('no other worker can take a copy');
  expect(plan(['lost', 'lost'], 2)).toBe('no copy is left');
});

it('tops up uneven copies from each other', () => {
  expect(plan(['sound', 'sound'], 2, { uneven: true })).toMatchObject(steps('ab', 'ab', 'ab'));
});

it('lets a worker leave at the cost of a copy only by force, and never below the least number', () => {
  expect(plan(['leaving'], 1, { wanted: 1 })).toMatchObject(steps('a', 'x', 'x'));
  expect(plan(['leaving', 'lost'], 1)).toMatchObject(steps('a', 'x', 'x'));
  expect(plan(['leaving', 'sound'], 0)).toContain('would be left with one copy');
  expect(plan(['leaving', 'sound'], 0, { uneven: true })).toMatchObject(steps('ab', 'ab', 'ab'));
  expect(plan(['leaving', 'sound'], 0, { forced: true })).toMatchObject(steps('ab', 'b', 'b'));
  expect(plan(['leaving', 'sound'], 0, { minCopies: 2, forced: true })).toBe(
    'no other worker can take a copy',
  );
});

it('moves a crowded copy only to a better place', () => {
  expect(plan(['sound', 'crowded'], 1)).toMatchObject(steps('ab', 'x', 'ax'));
  expect(plan(['sound', 'crowded'], 0)).toBeTypeOf('string');
});

it('keeps a troubled copy until it has a replacement', () => {
  expect(plan(['troubled', 'sound'], 0, { uneven: true })).toBeTypeOf('string');
  expect(plan(['troubled', 'lost'], 1)).toMatchObject(steps('a', 'x', 'xa'));
  expect(plan(['troubled', 'sound'], 1)).toMatchObject(steps('ab', 'x', 'bx'));
});

it('in every case reads all that is reachable, fills what is new, and waits for a worker that is away', () => {
  const lists = CONDITIONS.flatMap((first) => [[first], ...CONDITIONS.map((second) => [first, second])]);
  const cases = lists.flatMap((conditions) =>
    [0, 1, 2].flatMap((spares) => [false, true].map((uneven) => ({ conditions, spares, uneven }))),
  );
  for (const { conditions, spares, uneven } of cases) {
    const having = (...some: CopyCondition[]): string[] =>
      conditions.flatMap((condition, at) => (some.includes(condition) ? 'ab'[at]! : []));
    const result = plan(conditions, spares, { uneven, forced: true });
    if (conditions.includes('away')) expect(result).toBeTypeOf('string');
    if (typeof result === 'string') continue;
    const { sources, fill, stores } = result;
    expect(sources.toSorted()).toEqual(having('sound', 'troubled', 'leaving'));
    expect([1, 2]).toContain(new Set(stores).size);
    expect(stores).toEqual(expect.arrayContaining([...having('sound'), ...fill]));
    expect(stores.filter((store) => having('leaving', 'lost').includes(store))).toEqual([]);
    expect(fill).toEqual(expect.arrayContaining(stores.filter((store) => !sources.includes(store))));
    if (uneven && sources.length > 1) expect(fill).toEqual(expect.arrayContaining(having('sound')));
  }
});
