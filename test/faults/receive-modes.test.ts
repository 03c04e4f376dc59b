import { once } from 'node:events';
import { connect, type Socket as NodeSocket } from 'node:net';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { describe, expect, it, onTestFinished } from 'vitest';
import { frameParts, FrameType, helloFrame } from '#common/data/frame';
import { FrameReader, type Destination } from '#common/data/frame-reader';
import { canReceiveInto } from '#common/runtime/receive-into';
import { type ReceiveMode, TcpNetwork } from '#common/runtime/tcp-network';
import { seededBytes } from '#client/jobs/random-bytes';

interface Served {
  readonly client: NodeSocket;
  readonly payloads: Buffer[];
  readonly events: string[];
  /** Bytes that the kernel put straight into a payload's buffer. */
  directBytes: number;
}

/** Reads frames from one connection. Every other frame has to wait for its buffer, as in a full pool. */
async function serve(mode: ReceiveMode): Promise<Served> {
  const landings = new Set<ArrayBufferLike>();
  const listener = await new TcpNetwork(mode).listen({ host: '127.0.0.1', port: 0 }, (open) => {
    const reader = new FrameReader({
      begin({ id, payloadBytes }) {
        const payload = Buffer.allocUnsafeSlow(payloadBytes);
        landings.add(payload.buffer);
        const destination: Destination = {
          parts: [payload],
          arrived: () => served.payloads.push(payload),
          abandoned: () => served.events.push('abandoned'),
        };
        return id % 2 === 0 ? destination : nextTurn(destination);
      },
      resume: () => socket.resume(),
      violated: () => served.events.push('violated'),
      closed: () => served.events.push('closed'),
    });
    const socket = open({
      target: () => reader.target(),
      received(buffer, length) {
        if (landings.has(buffer.buffer)) served.directBytes += length;
        return reader.received(buffer, length);
      },
      closed: (error) => reader.closed(error),
    });
    socket.write([Buffer.from('the server '), Buffer.from('speaks first')]);
  });
  const served: Served = {
    client: connect(listener.port, '127.0.0.1'),
    payloads: [],
    events: [],
    directBytes: 0,
  };
  onTestFinished(() => {
    served.client.destroy();
    listener.close();
  });
  expect(String((await once(served.client, 'data'))[0])).toBe('the server speaks first');
  served.client.write(Buffer.concat(helloFrame('')));
  return served;
}

function frame(id: number, payload: Buffer): Buffer {
  return Buffer.concat(frameParts(FrameType.push, id, Buffer.from('message'), [payload]));
}

it('this Node lets an accepted socket receive into a given buffer', async () => {
  expect(await canReceiveInto()).toBe(true);
});

describe.each(['onread', 'data'] as const)('a listener in %s mode', (mode) => {
  it('delivers frames of every size in order, across pauses', async () => {
    const served = await serve(mode);
    const sizes = [0, 1, 4095, 4096, 4097, 16_384, 65_537, 3, 3, 3, 2 ** 22, 0, 2 ** 20 + 1, 7];
    const payloads = sizes.map(seededBytes(1));
    served.client.write(Buffer.concat(payloads.map((payload, id) => frame(id, payload))));
    await expect.poll(() => served.payloads.map(({ length }) => length)).toEqual(sizes);
    expect(payloads.findIndex((payload, id) => !payload.equals(served.payloads[id]!))).toBe(-1);
    if (mode === 'onread') expect(served.directBytes).toBeGreaterThan(2 ** 22);
    else expect(served.directBytes).toBe(0);
  });

  it('reports a hang-up in the middle of a frame once, and abandons that frame', async () => {
    const served = await serve(mode);
    served.client.end(frame(0, Buffer.alloc(100_000)).subarray(0, 50_000));
    await once(served.client, 'close');
    expect(served.events).toEqual(['abandoned', 'closed']);
    expect(served.payloads).toEqual([]);
  });

  it('reports a reset once, though the socket emits both error and close', async () => {
    const served = await serve(mode);
    served.client.resetAndDestroy();
    await expect.poll(() => served.events).not.toEqual([]);
    await nextTurn();
    expect(served.events).toEqual(['closed']);
  });
});
