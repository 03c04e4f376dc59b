// "The master" and "Frames" of docs/wire-protocol.md.
import { connect, type Socket } from 'node:net';
import { Client, credentials } from '@grpc/grpc-js';
import { decode, encode, masterMethod } from './schema.ts';

const HELLO = 0x4c4f4853;
const FAILURE = 2;
const REQUESTS = {
  ping: [3, 'Empty', 'Empty'],
  push: [4, 'Push', 'PushReply'],
  manifests: [7, 'ManifestQuery', 'ManifestReply'],
  fetch: [8, 'Fetch', 'Chunk'],
  next: [10, 'CursorRequest', 'Chunk'],
} as const;

interface Frame {
  type: number;
  id: number;
  message: Buffer;
  payload: Buffer;
}

export class MasterConnection {
  readonly #client: Client;

  constructor(address: string) {
    this.#client = new Client(address, credentials.createInsecure(), { 'grpc.enable_http_proxy': 0 });
  }

  call(method: string, request: object): Promise<unknown> {
    const { requestType, responseType } = masterMethod(method);
    return new Promise((resolve, reject) => {
      this.#client.makeUnaryRequest(
        `/shoal.v1.Master/${method}`,
        (message: object) => encode(requestType, message),
        (bytes) => decode(responseType, bytes),
        request,
        (error, reply) => {
          if (!error) resolve(reply);
          else reject(Object.assign(new Error(error.details), { code: error.metadata.get('shoal-code')[0] }));
        },
      );
    });
  }

  close(): void {
    this.#client.close();
  }
}

/** One request at a time. */
export class WorkerConnection {
  readonly #socket: Socket;
  readonly #incoming: AsyncIterator<Buffer, undefined>;
  #unread = Buffer.alloc(0);
  #lastId = 0;

  constructor(host: string, port: number, version = 1) {
    this.#socket = connect(port, host);
    this.#incoming = this.#socket[Symbol.asyncIterator]() as AsyncIterator<Buffer, undefined>;
    this.#send({ type: HELLO, id: 0, message: encode('Hello', { version }), payload: Buffer.alloc(0) });
  }

  async request(
    name: keyof typeof REQUESTS,
    request: object,
    payload?: Buffer,
  ): Promise<{ reply: unknown; payload: Buffer }> {
    const [type, requestType, replyType] = REQUESTS[name];
    const answer = await this.exchange(type, encode(requestType, request), payload);
    return { reply: decode(replyType, answer.message), payload: answer.payload };
  }

  exchange(type: number, message: Buffer, payload: Buffer = Buffer.alloc(0)): Promise<Frame> {
    this.#send({ type, id: ++this.#lastId, message, payload });
    return this.receive();
  }

  /** From the worker's hello, so it must be asked for first. */
  async nonce(): Promise<string> {
    const prefix = await this.#read(16);
    return Buffer.from(
      (decode('Hello', await this.#read(prefix.readUInt32LE(8))) as { nonce: Buffer }).nonce,
    ).toString('hex');
  }

  /** The next frame after the hello. A failure is thrown, with its code and its request's id. */
  async receive(): Promise<Frame> {
    const prefix = await this.#read(16);
    const [type, id] = [prefix.readUInt32LE(0), prefix.readUInt32LE(4)];
    const message = await this.#read(prefix.readUInt32LE(8));
    const payload = await this.#read(prefix.readUInt32LE(12));
    if (type === FAILURE) throw Object.assign(new Error(), decode('Failure', message), { id });
    return type === HELLO ? this.receive() : { type, id, message, payload };
  }

  [Symbol.dispose](): void {
    this.#socket.destroy();
  }

  #send({ type, id, message, payload }: Frame): void {
    const prefix = Buffer.alloc(16);
    [type, id, message.length, payload.length].forEach((field, at) => prefix.writeUInt32LE(field, at * 4));
    this.#socket.write(Buffer.concat([prefix, message, payload]));
  }

  async #read(length: number): Promise<Buffer> {
    while (this.#unread.length < length) {
      const { value } = await this.#incoming.next();
      if (!value) throw new Error('the worker closed the connection');
      this.#unread = Buffer.concat([this.#unread, value]);
    }
    const bytes = this.#unread.subarray(0, length);
    this.#unread = this.#unread.subarray(length);
    return bytes;
  }
}
