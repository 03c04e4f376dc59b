import { once } from 'node:events';
import { createServer, type AddressInfo } from 'node:net';
import { connect, openShuffle, ShoalError } from 'shoal';
import { describe, expect, it, onTestFinished } from 'vitest';
import { startCluster } from '../support/cluster.ts';
import { closedAfterTest, expectFailure, readTexts, sharedCluster, writeMap } from './fixture.ts';

const SHAPE = { maps: 2, partitions: 4 };
const RECORD = Buffer.from('record');
const cluster = sharedCluster();

describe('a bad argument', () => {
  it.each([-1, 4, 1.5, NaN, '1', undefined])(
    'is refused as the partition %s, and spoils nothing',
    async (bad) => {
      const shuffle = await cluster.createShuffle({ maps: 1, partitions: 4 });
      const writer = shuffle.writer(0);
      await expectFailure(() => writer.write(bad as number, RECORD), 'INVALID_ARGUMENT', /partition/);
      await expectFailure(
        () =>
          shuffle
            .read(bad as number)
            [Symbol.asyncIterator]()
            .next(),
        'INVALID_ARGUMENT',
        /partition/,
      );
      writer.write(3, RECORD);
      await writer.commit();
      expect(await readTexts(shuffle)).toEqual(['record']);
    },
  );

  it('is refused as a map', async () => {
    const shuffle = await cluster.createShuffle(SHAPE);
    for (const bad of [-1, 2, 0.5]) await expectFailure(() => shuffle.writer(bad), 'INVALID_ARGUMENT', /map/);
  });

  it('is refused as a record', async () => {
    const shuffle = await cluster.createShuffle(SHAPE);
    await using writer = shuffle.writer(0);
    for (const bad of ['text', null, [1, 2], new Uint16Array(2)]) {
      await expectFailure(() => writer.write(0, bad as never), 'INVALID_ARGUMENT', /Uint8Array/);
    }
    await expectFailure(
      () => writer.write(0, new Uint8Array(2 ** 28 + 1)),
      'LIMIT_EXCEEDED',
      /256 MiB|268435456/,
    );
  });

  it('is refused as a span or a wait', async () => {
    const shuffle = await cluster.createShuffle(SHAPE);
    await expectFailure(() => readTexts(shuffle, { from: 3, to: 2 }), 'INVALID_ARGUMENT');
    await expectFailure(() => readTexts(shuffle, { from: 0, to: 5 }), 'INVALID_ARGUMENT');
    await expectFailure(() => readTexts(shuffle, 0, { maps: { from: 0, to: 3 } }), 'INVALID_ARGUMENT', /map/);
    await expectFailure(() => readTexts(shuffle, 0, { waitMs: -1 }), 'INVALID_ARGUMENT', /waitMs/);
  });

  it.each([
    [{ partitions: 0 }, /partitions/],
    [{ partitions: 2.5 }, /partitions/],
    [{ partitions: 2 ** 20 + 1 }, /partitions.*1048576/],
    [{ partitions: 1, maps: -1 }, /maps/],
    [{ partitions: 1, maps: 2 ** 20 + 1 }, /maps.*1048576/],
    [{ partitions: 1, name: '' }, /name/],
  ])('is refused as the shape %j', async (shape, message) => {
    const app = await cluster.connect();
    await expectFailure(() => app.createShuffle(shape), 'INVALID_ARGUMENT', message);
  });

  it('is refused as a handle', async () => {
    for (const bad of [undefined, 'an id', {}, { id: 'made up' }]) {
      await expectFailure(() => openShuffle(bad as never, { master: cluster.address }), 'INVALID_ARGUMENT');
    }
  });

  it('is refused as a seal that leaves out a committed map', async () => {
    const shuffle = await cluster.createShuffle({ partitions: 1 });
    await writeMap(shuffle, 5, []);
    await expectFailure(() => shuffle.seal({ maps: 5 }), 'CONFLICT', /map 5/);
  });

  it('is refused as a setting, by key and value', async () => {
    await expectFailure(
      () => cluster.connect({ 'rss.push.memory': 'lots' }),
      'INVALID_CONFIG',
      /rss\.push\.memory.*lots/,
    );
  });
});

describe('a call that comes too late', () => {
  it('is refused after commit()', async () => {
    const writer = (await cluster.createShuffle(SHAPE)).writer(0);
    const committing = writer.commit();
    await expectFailure(() => writer.write(0, RECORD), 'CLOSED', /commit/);
    await committing;
    await expectFailure(() => writer.write(0, RECORD), 'CLOSED', /commit/);
  });

  it('is refused after close(), which may be repeated', async () => {
    const app = await cluster.connect();
    const shuffle = closedAfterTest(await app.createShuffle(SHAPE));
    await shuffle.close();
    await app.close();
    const calls = [
      () => shuffle.writer(0),
      () => shuffle.status(),
      () => readTexts(shuffle),
      () => app.shuffles(),
    ];
    for (const call of calls) await expectFailure(call, 'CLOSED');
  });

  it('is refused once another process has deleted the shuffle', async () => {
    const shuffle = await cluster.createShuffle(SHAPE);
    await writeMap(shuffle, 0, [[0, RECORD]]);
    await writeMap(shuffle, 1, [[0, RECORD]]);
    expect(await readTexts(shuffle)).toHaveLength(2);
    await closedAfterTest(await openShuffle(shuffle.handle)).delete();
    const calls = [
      () => readTexts(shuffle),
      () => writeMap(shuffle, 0, [[0, RECORD]]),
      () => shuffle.sizes(),
    ];
    for (const call of calls) await expectFailure(call, 'NOT_FOUND', shuffle.handle.id);
  });

  it('is refused when its signal is already aborted', async () => {
    const app = await cluster.connect();
    await using shuffle = await app.createShuffle(SHAPE);
    const options = { signal: AbortSignal.abort() };
    const calls = [
      () => connect({ master: cluster.address, name: 'test', ...options }),
      () => openShuffle(shuffle.handle, options),
      () => app.createShuffle({ ...SHAPE, ...options }),
      () => app.shuffles(options),
      () => app.delete(options),
      () => shuffle.seal({ maps: 2, ...options }),
      () => shuffle.writer(0).commit(options),
      () => readTexts(shuffle, 0, options),
      ...(['status', 'sizes', 'verify', 'sync', 'delete'] as const).map(
        (name) => () => shuffle[name](options),
      ),
    ];
    for (const call of calls) await expectFailure(call, 'ABORTED');
    expect(await app.shuffles()).toHaveLength(1);
    expect((await shuffle.status()).committed).toBe(0);
  });
});

describe('a cluster that cannot serve', () => {
  it('is named when its address answers as no master does', async () => {
    const server = createServer((socket) => socket.destroy()).listen(0, '127.0.0.1');
    onTestFinished(() => void server.close());
    await once(server, 'listening');
    const master = `127.0.0.1:${(server.address() as AddressInfo).port}`;
    const config = { 'rss.rpc.timeout': '300ms' };
    const error: unknown = await connect({ master, name: 'test', config }).catch((thrown: unknown) => thrown);
    expect(error).toBeInstanceOf(ShoalError);
    expect(JSON.parse(JSON.stringify(error))).toMatchObject({
      code: 'UNAVAILABLE',
      retryable: true,
      message: expect.stringContaining(master),
    });
  });

  it('says that it has no workers, and then that its master is gone', async () => {
    const empty = await startCluster({ workers: 0 });
    const config = { 'rss.register.shuffle.max.retry': 0, 'rss.rpc.timeout': '2s' };
    await using app = await connect({ master: empty.address, name: 'test', config });
    await expectFailure(() => app.createShuffle(SHAPE), 'NO_CAPACITY', /worker/);
    await empty.master.kill();
    await expectFailure(() => app.shuffles(), 'UNAVAILABLE', empty.address);
  });
});
