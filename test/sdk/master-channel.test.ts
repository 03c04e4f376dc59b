import { once } from 'node:events';
import http2 from 'node:http2';
import { type AddressInfo, connect as dial, createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { connect } from 'shoal';
import { expect, it, onTestFinished } from 'vitest';
import { sharedCluster } from './fixture.ts';

const cluster = sharedCluster({ workers: 0 });

it('is not dropped by the master for pinging often, with no call open', async () => {
  const session = http2.connect(`http://${cluster.address}`);
  onTestFinished(() => session.destroy());
  await once(session, 'remoteSettings');
  // A gRPC server that polices pings hangs up after the third.
  const ping = promisify((done: (error: Error | null) => void) => session.ping(done));
  for (let count = 0; count < 200; count++) await ping();
  expect(session.closed).toBe(false);
});

it('reaches a master over a link on which every connection takes longer than a silent one is given', async () => {
  const [host, port] = cluster.address.split(':');
  const slow = createServer((near) => {
    near.on('error', () => near.destroy());
    void sleep(3000).then(() => {
      const far = dial(Number(port), host).on('error', () => near.destroy());
      near.pipe(far).pipe(near);
    });
  });
  onTestFinished(() => void slow.close());
  await once(slow.listen(0, '127.0.0.1'), 'listening');
  const master = `127.0.0.1:${(slow.address() as AddressInfo).port}`;
  await using app = await connect({ master, name: 'far away', config: { 'rss.rpc.timeout': '30s' } });
  expect(await app.shuffles()).toEqual([]);
});
