// What a real worker and master say to peers other than the SDK.
import { once } from 'node:events';
import { createRequire } from 'node:module';
import { connect, type Socket } from 'node:net';
import { Client, credentials } from '@grpc/grpc-js';
import { loadSync, type ServiceDefinition } from '@grpc/proto-loader';
import { service as healthService } from 'grpc-health-check';
import { describe, expect, it, onTestFinished } from 'vitest';
import { asBuffer } from '#common/control/grpc-channel';
import { FRAME_PREFIX_BYTES, frameParts, FrameType, helloFrame } from '#common/data/frame';
import { decode, encode } from '#common/protocol/messages';
import { readMetric } from '#bench/rig/read-metric';
import { workerStatus } from '../support/cluster-state.ts';
import { Dataset } from '../support/dataset.ts';
import { emptyShuffle, locationsOf, reusedCluster, writtenShuffle } from './fixture.ts';

const cluster = reusedCluster({ workers: 1 });
const ONE_COPY = { 'rss.push.data.replicate': false };
const data = new Dataset({ partitions: 1, records: 50 });
const NOTHING = new Uint8Array(0);
const GARBAGE = Buffer.alloc(64, 0xff);
const ATTEMPT = 'a'.repeat(32);

interface Frame {
  readonly type: number;
  readonly id: number;
  readonly message: Buffer;
}

/** A data connection to the worker, driven byte by byte. */
class RawPeer {
  readonly frames: Frame[] = [];
  readonly socket: Socket;
  #unread = Buffer.alloc(0);

  constructor(...parts: Uint8Array[]) {
    this.socket = connect(Number(cluster().workers[0]!.address.split(':')[1]), '127.0.0.1');
    this.socket.on('data', this.#take.bind(this)).on('error', () => this.socket.destroy());
    onTestFinished(() => void this.socket.destroy());
    this.socket.write(Buffer.concat(parts));
  }

  async answer(id: number): Promise<Frame> {
    const find = (): Frame | undefined => this.frames.slice(1).find((frame) => frame.id === id);
    await expect.poll(find, { interval: 5 }).toBeDefined();
    return find()!;
  }

  async failure(id: number): Promise<unknown> {
    const { type, message } = await this.answer(id);
    expect(type).toBe(FrameType.failure);
    return decode('Failure', message);
  }

  #take(bytes: Buffer): void {
    let unread = Buffer.concat([this.#unread, bytes]);
    while (unread.length >= FRAME_PREFIX_BYTES) {
      const messageEnd = FRAME_PREFIX_BYTES + unread.readUInt32LE(8);
      const end = messageEnd + unread.readUInt32LE(12);
      if (unread.length < end) break;
      const message = unread.subarray(FRAME_PREFIX_BYTES, messageEnd);
      this.frames.push({ type: unread.readUInt32LE(0), id: unread.readUInt32LE(4), message });
      unread = unread.subarray(end);
    }
    this.#unread = unread;
  }
}

function push(message: Parameters<typeof encode<'Push'>>[1], payload: Uint8Array): Uint8Array[] {
  return frameParts(FrameType.push, 1, encode('Push', message), [payload]);
}

async function expectWorkerToServe(): Promise<void> {
  expect(await data.check(await writtenShuffle(cluster(), data, ONE_COPY))).toBe(data.total);
}

describe('a worker', () => {
  const requests = ['push', 'replicate', 'discard', 'manifests', 'fetch', 'export', 'next'] as const;
  const sections = [{ sizeBytes: 100 }];

  it.each<[string, string, Uint8Array[]]>([
    ['an unknown frame', 'UNSUPPORTED', frameParts(999, 1, GARBAGE, [Buffer.alloc(100_000)])],
    ['a payload where none belongs', 'INVALID_ARGUMENT', frameParts(FrameType.ping, 1, NOTHING, [GARBAGE])],
    ['a push with no attempt', 'INVALID_ARGUMENT', push({ sections }, Buffer.alloc(100))],
    ['a push shorter than its sections', 'INVALID_ARGUMENT', push({ attempt: ATTEMPT, sections }, GARBAGE)],
    ['a fetch that names no copy', 'INVALID_ARGUMENT', frameParts(FrameType.fetch, 1, NOTHING)],
    ...requests.map((name): [string, string, Uint8Array[]] => [
      `garbage in a frame of type ${name}`,
      'INVALID_ARGUMENT',
      frameParts(FrameType[name], 1, GARBAGE),
    ]),
  ])('answers %s with %s, and keeps the connection', async (_name, code, frame) => {
    const peer = new RawPeer(...helloFrame(''), ...frame, ...frameParts(FrameType.ping, 2, NOTHING));
    expect(await peer.failure(1)).toMatchObject({ code });
    expect((await peer.answer(2)).type).toBe(FrameType.reply);
  });

  it.each<[string, string, Uint8Array[]]>([
    ['an HTTP request', 'INVALID_ARGUMENT', [Buffer.from('GET / HTTP/1.1\r\nHost: localhost\r\n\r\n')]],
    ['another version', 'UNSUPPORTED', frameParts(FrameType.hello, 0, encode('Hello', { version: 999 }))],
    ['a frame of 4 GiB', 'LIMIT_EXCEEDED', [...helloFrame(''), GARBAGE.subarray(0, FRAME_PREFIX_BYTES)]],
  ])('answers %s with %s, hangs up, and serves others', async (_name, code, bytes) => {
    const peer = new RawPeer(...bytes);
    expect(await peer.failure(0)).toMatchObject({ code });
    expect(peer.frames[0]!.type).toBe(FrameType.hello);
    await expect.poll(() => peer.socket.destroyed).toBe(true);
    await expectWorkerToServe();
  });

  it('stores nothing of a push that is corrupt or cut off, and gives its room back', async () => {
    const shuffle = await emptyShuffle(cluster(), data, ONE_COPY);
    const { epoch, copies } = (await locationsOf(cluster(), shuffle))[0]!;
    const section = { epoch, store: copies[0]!.store, sizeBytes: 50_000 };
    const message = { shuffle: shuffle.handle.id, attempt: ATTEMPT, sections: [section] };
    const bytes = Buffer.concat([...helloFrame(''), ...push(message, Buffer.alloc(50_000, 1))]);
    const worker = cluster().workers[0]!;
    const poolUsedBytes = async (): Promise<number> => (await workerStatus(worker)).stores[0]!.poolUsedBytes;
    const pushedBefore = await readMetric(worker, 'shoal_worker_pushed_bytes_total');

    const reply = await new RawPeer(bytes).answer(1);
    expect(decode('PushReply', reply.message).results).toMatchObject([{ outcome: 'CORRUPT' }]);
    await expect.poll(poolUsedBytes).toBe(0);
    const quitter = new RawPeer(bytes.subarray(0, 20_000));
    await expect.poll(poolUsedBytes).toBeGreaterThan(0);
    quitter.socket.resetAndDestroy();
    await expect.poll(poolUsedBytes).toBe(0);
    expect(await readMetric(worker, 'shoal_worker_pushed_bytes_total')).toBe(pushedBefore);
    await expectWorkerToServe();
  });
});

describe('the master', () => {
  function client(): Client {
    const opened = new Client(cluster().address, credentials.createInsecure(), {
      'grpc.enable_http_proxy': 0,
    });
    onTestFinished(() => opened.close());
    return opened;
  }

  function unary<Reply>(
    path: string,
    request: Buffer,
    read: (bytes: Buffer) => Reply,
  ): Promise<Reply | undefined> {
    return new Promise((resolve, reject) => {
      client().makeUnaryRequest(path, asBuffer, read, request, (error, reply) =>
        error ? reject(error) : resolve(reply),
      );
    });
  }

  it.each(['', 'shoal.v1.Master'])('answers the gRPC health check for "%s"', async (service) => {
    const { path, requestSerialize, responseDeserialize } = healthService['Check']!;
    expect(await unary(path, requestSerialize({ service }), responseDeserialize)).toEqual({
      status: 'SERVING',
    });
  });

  it('describes its service by gRPC reflection', async () => {
    const proto = createRequire(import.meta.url).resolve(
      '@grpc/reflection/build/proto/grpc/reflection/v1/reflection.proto',
    );
    const service = loadSync(proto)['grpc.reflection.v1.ServerReflection'] as ServiceDefinition;
    const { path, requestSerialize, responseDeserialize } = service['ServerReflectionInfo']!;
    const stream = client().makeBidiStreamRequest(path, requestSerialize, responseDeserialize);
    const ask = async (request: object): Promise<unknown> => {
      stream.write(request);
      return ((await once(stream, 'data')) as unknown[])[0];
    };
    expect(await ask({ listServices: '*' })).toMatchObject({
      listServicesResponse: { service: expect.arrayContaining([{ name: 'shoal.v1.Master' }]) },
    });
    const file = (await ask({ fileContainingSymbol: 'shoal.v1.Master' })) as {
      fileDescriptorResponse: { fileDescriptorProto: Buffer[] };
    };
    expect(Buffer.concat(file.fileDescriptorResponse.fileDescriptorProto).toString()).toContain(
      'CreateShuffle',
    );
    await once(stream.end(), 'status');
  });

  it('answers a malformed call with an error, and serves on', async () => {
    await expect(unary('/shoal.v1.Master/Commit', GARBAGE, asBuffer)).rejects.toThrow(
      'malformed CommitRequest',
    );
    await expectWorkerToServe();
  });
});
