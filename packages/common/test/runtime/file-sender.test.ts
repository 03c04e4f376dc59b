import { once } from 'node:events';
import net from 'node:net';
import { text } from 'node:stream/consumers';
import { expect, it, onTestFinished, vi } from 'vitest';
import { FileSender } from '../../src/runtime/file-sender.ts';

it('closes the connection when the rest of a file cannot be read, and sends nothing in its place', async () => {
  const server = net.createServer().listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  const received = text(net.connect((server.address() as net.AddressInfo).port, '127.0.0.1'));
  const [socket] = (await once(server, 'connection')) as [net.Socket];
  const sender = new FileSender(socket, (parts, written) => socket.write(Buffer.concat(parts), written));
  const read = (offset: number) =>
    offset === 0 ? Promise.resolve(Buffer.from('some')) : Promise.reject(new Error('too slow'));
  const written = vi.fn();
  sender.write([Buffer.from('head '), { length: 100, sendTo: () => 0, read }], written);
  sender.write([Buffer.from('next')], written);
  expect(await received).toBe('head some');
  await expect.poll(() => written).toHaveBeenCalledTimes(2);
});
