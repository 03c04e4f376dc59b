import { once } from 'node:events';
import { connect as dial, type Socket } from 'node:net';
import { crc32 } from 'node:zlib';
import { connect } from 'shoal';
import { expect, it, onTestFinished } from 'vitest';
import { CHECKSUM_BYTES, FrameType, helloFrame } from '#common/data/frame';
import { MAX_BULK_BYTES, MAX_MAPS, MAX_REQUEST_BYTES } from '#common/protocol/limits';
import { encode } from '#common/protocol/messages';
import { readMetric } from '#bench/rig/read-metric';
import { closedAfterTest, expectFailure } from '../sdk/fixture.ts';
import { startCluster } from '../support/cluster.ts';
import { askMaster, masterClient } from '../support/master-client.ts';
import { MANIFEST_PARTITION, packBatch } from '../wire/batches.ts';
import { WorkerConnection } from '../wire/transport.ts';
import { roundTrip, startSecure } from './fixture.ts';

const ATTEMPT = 'a'.repeat(32);

async function rawSocket(address: string): Promise<Socket> {
  const [host, port] = address.split(':');
  const socket = dial(Number(port), host).on('error', () => socket.destroy());
  onTestFinished(() => void socket.destroy());
  await once(socket, 'connect');
  return socket;
}

/** Sends only a frame's prefix, and gives all that the worker says before it hangs up. */
async function announce(address: string, prefix: number[]): Promise<string> {
  // The limits leave a message's checksum out.
  const fields = prefix.map((field, at) => (at === 2 ? field + CHECKSUM_BYTES : field));
  const socket = await rawSocket(address);
  socket.write(Buffer.concat([...helloFrame(''), new Uint8Array(Uint32Array.from(fields).buffer)]));
  let heard = '';
  // With bytes unread, its hanging up is a reset.
  await new Promise((resolve) => socket.on('data', (bytes) => (heard += String(bytes))).on('close', resolve));
  return heard;
}

it('refuses a large frame by its prefix alone', async () => {
  const { address } = (await startCluster({ workers: 1 })).workers[0]!;
  expect(await announce(address, [FrameType.push, 1, MAX_REQUEST_BYTES + 1, 0])).toContain(
    'the limit is 131072',
  );
  expect(await announce(address, [FrameType.fetch, 1, MAX_BULK_BYTES + 1, 0])).toContain('LIMIT_EXCEEDED');
  expect(await announce(address, [FrameType.push, 1, 10, 2 ** 24 + 1])).toContain('LIMIT_EXCEEDED');
});

it('takes next to nothing from a stranger, and not for long', async () => {
  const { address } = (await startSecure({ workers: 1 })).cluster.workers[0]!;
  expect(await announce(address, [FrameType.authenticate, 1, 8193, 0])).toContain('the limit is 8192');
  expect(await announce(address, [FrameType.fetch, 1, 2 ** 20, 0])).toContain('UNAUTHENTICATED');
  expect(await announce(address, [])).toMatch(/^SHOL/);
});

it('refuses batches, manifests and lists past their limits', async () => {
  const cluster = await startCluster({ workers: 1 });
  const app = closedAfterTest(await connect({ master: cluster.address, name: 'limits' }));
  const { id: shuffle } = (await app.createShuffle({ maps: 1, partitions: 1 })).handle;
  const { layout } = await askMaster(cluster, (master) => master.call('OpenShuffle', { shuffle }));
  const { host, pushPort, store } = layout!.locations[0]!.copies[0]!;
  using connection = new WorkerConnection(host, pushPort);
  const push = (batch: Buffer): Promise<unknown> =>
    connection.request(
      'push',
      { shuffle, attempt: ATTEMPT, sections: [{ epoch: 1, store, sizeBytes: batch.length }] },
      batch,
    );
  const header = { attempt: ATTEMPT, map: 0, number: 0, records: 1, flags: 0 };

  const bomb = packBatch({ ...header, partition: 0, raw: Buffer.alloc(10) });
  bomb.writeUInt32LE(2 ** 31, 8);
  bomb.writeUInt32LE(crc32(bomb.subarray(4)));
  await expect(push(bomb)).rejects.toThrow('a batch may hold 4194304 bytes, decompressed');
  const manifest = packBatch({ ...header, partition: MANIFEST_PARTITION, raw: Buffer.alloc(2 ** 18 + 1) });
  await expect(push(manifest)).rejects.toThrow('a manifest may have 262144 bytes');

  const emptyIntervals = Buffer.alloc(2 * MAX_MAPS, Buffer.from(encode('ManifestQuery', { skip: [{}] })));
  await expect(connection.exchange(FrameType.manifests, emptyIntervals)).rejects.toThrow(
    'beside its attempts',
  );
  const attempts = { digest: '', attempts: Buffer.alloc(16 * (MAX_MAPS + 1)) };
  const query = { key: { shuffle, epoch: 1, store }, attempts, partitions: { to: 1 } };
  await expect(connection.request('manifests', query)).rejects.toThrow('the number of attempts');
  expect(await roundTrip(app)).toHaveLength(1);
});

it("limits each of the master's calls by its own size", async () => {
  const cluster = await startCluster({ workers: 1 });
  await askMaster(cluster, async (master) => {
    await expectFailure(
      () => master.call('JoinApplication', { id: 'x'.repeat(MAX_REQUEST_BYTES) }),
      'LIMIT_EXCEEDED',
      '131072',
    );
    await expectFailure(
      () => master.call('JoinApplication', { id: 'x'.repeat(1025) }),
      'LIMIT_EXCEEDED',
      '1024 bytes',
    );
    const verify = (bytes: number) => () =>
      master.call('Verify', { shuffle: 'none', attempts: Buffer.alloc(bytes) });
    await expectFailure(verify(16 * MAX_MAPS), 'NOT_FOUND');
    await expectFailure(verify(MAX_BULK_BYTES), 'LIMIT_EXCEEDED');
  });
});

it('tells a connection past the limit why, and serves again when others close', async () => {
  const { cluster, secret, join } = await startSecure({ workers: 1, config: { 'rss.limit.connections': 6 } });
  const worker = cluster.workers[0]!;
  const hold = (address: string): Promise<Socket[]> =>
    Promise.all(Array.from({ length: 6 }, () => rawSocket(address)));
  const held = [...(await hold(worker.address)), ...(await hold(cluster.address))];
  await expect.poll(() => readMetric(worker, 'shoal_worker_connections')).toBe(6);
  expect(await announce(worker.address, [])).toContain('6 connections open (rss.limit.connections)');
  await expectFailure(
    () => join('alice', { config: { 'rss.rpc.timeout': '300ms' } }),
    'UNAVAILABLE',
    'rss.limit.connections',
  );
  for (const socket of held) socket.destroy();
  await expect.poll(() => readMetric(worker, 'shoal_worker_connections')).toBe(0);

  const pass = secret.keyring.sign({ kind: 'pass', user: 'mallory', application: 'any' });
  const [host, port] = worker.address.split(':');
  const show = (): Promise<unknown> => {
    const connection = new WorkerConnection(host!, Number(port));
    onTestFinished(() => connection[Symbol.dispose]());
    return connection.exchange(FrameType.authenticate, Buffer.from(encode('Authenticate', { pass })));
  };
  for (let count = 0; count < 3; count++) await show();
  await expect(show()).rejects.toThrow('user "mallory" has half');
  expect(await roundTrip(await join('alice'))).toHaveLength(1);
});

it("refuses one user's flood of calls, and not another's calls", async () => {
  const { cluster, secret } = await startSecure({ workers: 0, config: { 'rss.limit.callsPerSecond': 5 } });
  const [mallory, alice] = ['mallory', 'alice'].map((user) =>
    masterClient(cluster.address, 30_000, secret.token(user)),
  );
  onTestFinished(() => [mallory, alice].forEach((master) => master!.close()));
  const flood = await Promise.allSettled(
    Array.from({ length: 500 }, () => mallory!.callOnce('ListApplications', {})),
  );
  expect(String(flood.find((one) => one.status === 'rejected')?.reason)).toContain(
    'more than 5 calls a second',
  );
  expect(await alice!.callOnce('ListApplications', {})).toMatchObject({ applications: [] });
  expect(await mallory!.call('ListApplications', {})).toMatchObject({ applications: [] });
});
