import { pino } from 'pino';
import { expect, it, vi } from 'vitest';
import { frameParts, FrameType, helloFrame } from '#common/data/frame';
import { systemClock } from '#common/runtime/clock';
import type { Receiver } from '#common/runtime/network';
import { Guard, type GuardParts } from '../../src/server/guard.ts';
import { ServedConnection } from '../../src/server/served-connection.ts';
import { Budget } from '../../src/tenants/budget.ts';

it('frees what a writer holds when its frame trickles in for a minute', () => {
  const abandoned = vi.fn();
  const requestBytes = new Budget(10, 10);
  let receiver!: Receiver;
  const socket = { write: vi.fn(), resume: vi.fn(), hold: vi.fn(), close: vi.fn() };
  const connection = new ServedConnection((given) => ((receiver = given), socket), {
    clock: systemClock,
    log: pino({ level: 'silent' }),
    nonce: '',
    closed: vi.fn(),
    requestBytes,
    guard: new Guard({} as GuardParts, ''),
    handlers: new Map([
      [FrameType.push, () => ({ parts: [Buffer.alloc(1000)], arrived: vi.fn(), abandoned })],
    ]),
  });
  const send = (bytes: Uint8Array): boolean => receiver.received(bytes, bytes.length);
  send(helloFrame('')[0]!);
  send(frameParts(FrameType.push, 1, Buffer.alloc(10), [Buffer.alloc(1000)])[0]!);
  expect(requestBytes.take('', 1)).toBeUndefined();

  let seconds = 0;
  for (; seconds < 100 && send(Buffer.alloc(1)); seconds++) connection.tick(false);
  expect([seconds, abandoned.mock.calls.length, socket.close.mock.calls.length]).toEqual([61, 1, 1]);
  expect(requestBytes.take('', 10)).toBeDefined();
});
