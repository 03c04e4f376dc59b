import { expect, it } from 'vitest';
import { seededBytes } from '#client/jobs/random-bytes';
import { TlsSender } from '../../src/runtime/tls-sender.ts';

it('sends every byte in order and in slices, and says that a write is done only when its last slice is', () => {
  const slices: { bytes: Buffer; written: () => void }[] = [];
  const sender = new TlsSender((parts, written) => slices.push({ bytes: Buffer.concat(parts), written }));
  const writes = [[10], [20, 600_000, 0, 5], [30]].map((sizes) => sizes.map(seededBytes(1)));
  const done: number[][] = [];
  let sent = 0;
  writes.forEach((parts, at) => sender.write(parts, () => done.push([at, sent])));
  for (const { written } of slices) {
    sent++;
    written();
  }
  expect(Buffer.concat(slices.map(({ bytes }) => bytes)).equals(Buffer.concat(writes.flat()))).toBe(true);
  expect(done).toEqual([
    [0, 1],
    [1, 4],
    [2, 4],
  ]);
});
