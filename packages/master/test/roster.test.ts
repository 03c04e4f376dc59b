import { expect, it } from 'vitest';
import { encode } from '#common/protocol/messages';
import { LEADER } from '../src/ha/etcd/etcd-store.ts';
import { MASTERS, Roster } from '../src/ha/roster.ts';

it.each([
  [2, { a: 2, b: 2, c: 2 }],
  [1, { a: 2, b: 2, c: 0 }],
  [1, { a: 2, b: 2 }],
])('a group of a, b and c writes format %i when its live masters read %j', (expected, formats) => {
  const records = Object.entries(formats).map(
    ([node, format]) =>
      [MASTERS + node, encode('MasterRecord', { node, address: `${node}:1`, format })] as const,
  );
  const roster = new Roster(new Map([...records, [LEADER, records[0]![1]]]));
  expect(roster.format(['a', 'b', 'c'])).toBe(expected);
});
