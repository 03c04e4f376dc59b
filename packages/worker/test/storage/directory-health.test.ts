import { expect, it } from 'vitest';
import { batchOf, onStorage } from '../rig.ts';

it.each([
  ['readOnly', 'failed', /EROFS/],
  ['vanished', 'failed', /is not mounted/],
  ['hung', 'failed', /a test write took more than/],
  ['deviceStuck', 'failed', /has completed none/],
  ['full', 'full', /0 MiB of space is left|ENOSPC/],
] as const)('takes a directory that is %s out of service, and back', (fault, health, problem) =>
  onStorage(async ({ world, volume, storage, copy, report }) => {
    volume[fault] = true;
    await world.until('the fault to show', () => report().health !== 'healthy');
    expect(report()).toMatchObject({ health, problem: expect.stringMatching(problem) });
    expect(storage.refusal(copy, 100)).toContain(`/disk is ${health}`);
    volume[fault] = false;
    await world.until('its return', () => report().health === 'healthy');
    expect(storage.refusal(copy, 100)).toBeUndefined();
  })(),
);

it(
  'calls a directory slow while a write is overdue, and still takes pushes',
  onStorage(async ({ world, volume, storage, copy, append, report }) => {
    await append([batchOf(0, 0)]);
    volume.writeDelayMs = 30_000;
    const syncing = storage.sync(copy);
    await world.until('the write to be overdue', () => report().health === 'slow', 29_000);
    expect(storage.refusal(copy, 100)).toBeUndefined();
    await syncing;
    await world.until('its return', () => report().health === 'healthy');
  }),
);

it(
  'blames no disk for a lack of descriptors, and keeps what it could not flush',
  onStorage(async ({ volume, storage, copy, append, read, report }) => {
    await append([batchOf(0, 0)]);
    volume.processFault = 'EMFILE';
    await expect(storage.sync(copy)).rejects.toThrow('EMFILE');
    expect([report().health, storage.troubles().stranded, await read()]).toEqual([
      'healthy',
      [copy],
      ['0/0/0'],
    ]);
  }),
);
