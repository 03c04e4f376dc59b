import { expect, it } from 'vitest';
import { heartbeatOf } from '../../src/control/heartbeat.ts';
import type { Copy } from '../../src/storage/index.ts';

it('reports every damaged copy in turn, though none of them is ever mended', () => {
  const copies = Array.from({ length: 10_000 }, (_, epoch) => ({ key: { epoch } }) as Copy);
  const storage = {
    reports: () => [],
    cold: () => [],
    tierReport: () => null,
    troubles: () => ({ stranded: [], damaged: copies }),
  };
  const servedAt = { incarnation: '', pushPort: 0, fetchPort: 0 };
  const beats = [0, 1, 2, 3, 4, 5].map((second) => heartbeatOf(storage, servedAt, second * 1000).damaged);
  expect(Math.max(...beats.map(({ length }) => length))).toBe(4096);
  expect(new Set(beats.flat()).size).toBe(10_000);
});
