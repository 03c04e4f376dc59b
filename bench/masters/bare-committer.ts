import { randomUUID } from 'node:crypto';
import { type ClientHttp2Session, connect } from 'node:http2';
import { decode, encode } from '#common/protocol/messages';

const HEADERS = {
  ':method': 'POST',
  ':path': '/shoal.v1.Master/Commit',
  'content-type': 'application/grpc',
  te: 'trailers',
};
const PREFIX_BYTES = 5;

/** Commits with one gRPC call each, over bare HTTP/2. gRPC's own client costs more CPU than the master that it measures. */
export class BareCommitter implements Disposable {
  readonly #session: ClientHttp2Session;

  constructor(leader: string) {
    this.#session = connect(`http://${leader}`);
  }

  async commit(shuffle: string, map: number): Promise<void> {
    const attempt = randomUUID().replaceAll('-', '');
    const message = encode('CommitRequest', { shuffle, map, attempt, fingerprint: attempt });
    const frame = Buffer.concat([Buffer.alloc(PREFIX_BYTES), message]);
    frame.writeUInt32BE(message.length, 1);
    const reply = await new Promise<Buffer>((resolve, reject) => {
      let bytes = Buffer.alloc(0);
      const stream = this.#session.request(HEADERS).on('error', reject);
      stream
        .on('data', (more: Buffer) => (bytes = Buffer.concat([bytes, more])))
        .on('end', () => resolve(bytes));
      stream.end(frame);
    });
    if (!decode('CommitReply', reply.subarray(PREFIX_BYTES)).won) throw new Error(`map ${map} did not win`);
  }

  [Symbol.dispose](): void {
    this.#session.destroy();
  }
}
