import { randomUUID } from 'node:crypto';
import { Readable } from 'node:stream';
import {
  AbortMultipartUploadCommand,
  CompleteMultipartUploadCommand,
  CreateMultipartUploadCommand,
  DeleteObjectsCommand,
  GetObjectCommand,
  type GetObjectCommandOutput,
  HeadObjectCommand,
  ListMultipartUploadsCommand,
  ListObjectsV2Command,
  PutObjectCommand,
  UploadPartCommand,
} from '@aws-sdk/client-s3';
import type { Interval } from '../protocol/messages.ts';
import { ignore } from '../runtime/waiting.ts';
import type { Download, ObjectStore, Suffix, UnfinishedUpload, Upload } from './object-store.ts';
import { checkedFolder, checkedKey, GIVEN_UP, intervalOf, isName, StoreFault } from './requests.ts';
import { S3Connection, type S3Options, type S3Request } from './s3-client.ts';
import { denied, s3Fault, shownCode } from './s3-faults.ts';
import { formatStoreAddress, type S3Address } from './store-address.ts';

/** S3's reference for DeleteObjects: "The request can contain a list of up to 1,000 keys". */
const KEYS_PER_DELETE = 1000;
/**
 * S3's reference for UploadPart: "Part numbers can be any number from 1 to 10,000, inclusive". The least size of a part,
 * 5 MiB, is the caller's to keep, and CompleteMultipartUpload refuses a smaller one.
 */
const MOST_PARTS = 10_000;
/** This metadata tells which upload made an object. */
const UPLOAD_MARK = 'shoal-upload';

/** A store in a bucket of S3, or of a server that speaks its protocol. */
export class S3Store implements ObjectStore {
  readonly name: string;
  readonly #bucket: string;
  /** It ends with a slash unless it is empty, so that `shoal` never matches `shoal2`. */
  readonly #prefix: string;
  readonly #s3: S3Connection;

  static async open(address: S3Address, options: S3Options): Promise<S3Store> {
    return new S3Store(address, await S3Connection.open(options));
  }

  private constructor(address: S3Address, connection: S3Connection) {
    this.name = formatStoreAddress(address);
    this.#bucket = address.bucket;
    this.#prefix = address.prefix && `${address.prefix}/`;
    this.#s3 = connection;
  }

  /** S3 has no folders. */
  makeFolder(): Promise<void> {
    return Promise.resolve();
  }

  async put(key: string, bytes: Uint8Array, signal: AbortSignal): Promise<void> {
    const command = new PutObjectCommand({ ...this.#objectOf(key), Body: bytes });
    await this.#call(`write ${key}`, signal, async (s3, options) => {
      required((await s3.send(command, options)).ETag, 'ETag');
    });
  }

  async beginUpload(key: string, signal: AbortSignal): Promise<Upload> {
    const what = `write ${key}`;
    const object = this.#objectOf(key);
    const mark = randomUUID();
    const UploadId = await this.#call(what, signal, async (s3, options) => {
      const command = new CreateMultipartUploadCommand({ ...object, Metadata: { [UPLOAD_MARK]: mark } });
      return required((await s3.send(command, options)).UploadId, 'UploadId');
    });
    const tags: (string | undefined)[] = [];
    return {
      send: (part, bytes, signal) =>
        this.#call(what, signal, async (s3, options) => {
          if (part >= MOST_PARTS) throw new StoreFault(`an object may have up to ${MOST_PARTS} parts`);
          // S3 would complete an object without a part that failed.
          tags[part] = undefined;
          const command = new UploadPartCommand({ ...object, UploadId, PartNumber: part + 1, Body: bytes });
          tags[part] = required((await s3.send(command, options)).ETag, 'ETag');
        }),
      complete: (signal) =>
        this.#call(what, signal, async (s3, options) => {
          const Parts = Array.from(tags, (ETag, part) => ({ ETag, PartNumber: part + 1 }));
          if (Parts.some(({ ETag }) => !ETag)) throw new StoreFault('a part of it is missing');
          try {
            const command = new CompleteMultipartUploadCommand({
              ...object,
              UploadId,
              MultipartUpload: { Parts },
            });
            required((await s3.send(command, options)).ETag, 'ETag');
          } catch (error) {
            // An attempt whose reply was lost may have completed it.
            if (!isNamed(error, 'NoSuchUpload')) throw error;
            const found = await s3.send(new HeadObjectCommand(object), options).catch(() => undefined);
            if (found?.Metadata?.[UPLOAD_MARK] !== mark) throw error;
          }
        }),
      abort: (signal) => this.#abort(key, UploadId, signal),
    };
  }

  async get(key: string, range: Interval | Suffix, signal: AbortSignal): Promise<Download> {
    const command = new GetObjectCommand({ ...this.#objectOf(key), Range: rangeHeader(range) });
    return this.#call(`read ${key}`, signal, async (s3, options) => {
      const reply = await s3.send(command, options).catch((error: unknown) => {
        // Only an empty object has no last byte.
        if (!isNamed(error, 'InvalidRange') || !command.input.Range?.startsWith('bytes=-')) throw error;
        return { ContentLength: 0, Body: Readable.from([]) };
      });
      const stream = (reply.Body as Readable).on('error', ignore);
      try {
        const { objectBytes, length } = checkedExtent(reply, range);
        return { objectBytes, body: this.#body(key, stream, length, signal) };
      } catch (error) {
        stream.destroy();
        throw error;
      }
    });
  }

  async *list(folder: string, signal: AbortSignal): AsyncIterable<readonly string[]> {
    const scope = this.#scopeOf(folder);
    let token: string | undefined;
    do {
      const command = new ListObjectsV2Command({ ...scope, Delimiter: '/', ContinuationToken: token });
      yield await this.#call(`list ${folder}`, signal, async (s3, options) => {
        const page = await s3.send(command, options);
        token = nextMarker(page.IsTruncated, token, page.NextContinuationToken);
        return (page.Contents ?? []).flatMap(({ Key }) => this.#keyIn(folder, Key) ?? []);
      });
    } while (token !== undefined);
  }

  async *listUnfinished(folder: string, signal: AbortSignal): AsyncIterable<readonly UnfinishedUpload[]> {
    const scope = this.#scopeOf(folder);
    let markers = {};
    let position: string | undefined;
    do {
      const command = new ListMultipartUploadsCommand({ ...scope, ...markers });
      yield await this.#call(`list the uploads in ${folder}`, signal, async (s3, options) => {
        const page = await s3.send(command, options);
        markers = { KeyMarker: page.NextKeyMarker, UploadIdMarker: page.NextUploadIdMarker };
        position = nextMarker(page.IsTruncated, position, Object.values(markers).join(''));
        return (page.Uploads ?? []).flatMap(({ Key, UploadId }) => {
          const key = this.#keyIn(folder, Key);
          return key && UploadId
            ? { key, abort: (signal: AbortSignal) => this.#abort(key, UploadId, signal) }
            : [];
        });
      });
    } while (position !== undefined);
  }

  async remove(keys: readonly string[], signal: AbortSignal): Promise<void> {
    const objects = keys.map((key) => ({ Key: this.#objectOf(key).Key }));
    for (let start = 0; start < keys.length; start += KEYS_PER_DELETE) {
      const Objects = objects.slice(start, start + KEYS_PER_DELETE);
      const command = new DeleteObjectsCommand({ Bucket: this.#bucket, Delete: { Objects, Quiet: true } });
      const others = Objects.length > 1 ? ` and ${Objects.length - 1} more` : '';
      await this.#call(`remove ${keys[start]}${others}`, signal, async (s3, options) => {
        const { Errors = [] } = await s3.send(command, options);
        const codes = Errors.map(({ Code }) => Code).filter((code) => code !== 'NoSuchKey');
        if (codes.includes('AccessDenied')) throw denied();
        if (codes.length > 0)
          throw new StoreFault(
            `the store kept ${codes.length} of them (${shownCode(codes[0]) ?? 'no code'})`,
          );
      });
    }
  }

  close(): void {
    this.#s3.close();
  }

  #objectOf(key: string): { Bucket: string; Key: string } {
    return { Bucket: this.#bucket, Key: this.#prefix + checkedKey(key) };
  }

  #scopeOf(folder: string): { Bucket: string; Prefix: string } {
    return { Bucket: this.#bucket, Prefix: `${this.#prefix}${checkedFolder(folder)}/` };
  }

  /** What lies deeper than the folder may belong to a cluster with a longer prefix. */
  #keyIn(folder: string, listed = ''): string | undefined {
    const { Prefix } = this.#scopeOf(folder);
    const isInside = listed.startsWith(Prefix) && isName(listed.slice(Prefix.length));
    return isInside ? listed.slice(this.#prefix.length) : undefined;
  }

  #abort(key: string, UploadId: string, signal: AbortSignal): Promise<void> {
    const command = new AbortMultipartUploadCommand({ ...this.#objectOf(key), UploadId });
    return this.#call(`abort the upload of ${key}`, signal, async (s3, options) => {
      await s3.send(command, options).catch((error: unknown) => {
        if (!isNamed(error, 'NoSuchUpload')) throw error;
      });
    });
  }

  async *#body(
    key: string,
    stream: Readable,
    length: number,
    signal: AbortSignal,
  ): AsyncIterable<Uint8Array> {
    let received = 0;
    try {
      for await (const piece of stream as AsyncIterable<Buffer>) {
        if (length === 0) continue;
        received += piece.length;
        if (received > length) break;
        yield piece;
      }
      if (received !== length) throw new StoreFault(`the store sent ${received} bytes in place of ${length}`);
    } catch (error) {
      throw this.#explain(error, `read ${key}`, signal);
    }
  }

  async #call<T>(what: string, signal: AbortSignal, request: S3Request<T>): Promise<T> {
    try {
      return await this.#s3.send(request, signal);
    } catch (error) {
      throw this.#explain(error, what, signal);
    }
  }

  #explain(error: unknown, what: string, signal: AbortSignal): Error {
    return (signal.aborted ? GIVEN_UP : s3Fault(error, this.#s3.server)).toError(this.name, what);
  }
}

function isNamed(error: unknown, name: string): boolean {
  return error instanceof Error && error.name === name;
}

/** A web server in the store's place may answer 200 to anything. */
function required<T>(value: T | undefined, name: string): T {
  if (value !== undefined) return value;
  throw new StoreFault(`the reply has no ${name}, so it is not from S3: check the endpoint`);
}

function nextMarker(
  isTruncated: boolean | undefined,
  last: string | undefined,
  next: string | undefined,
): string | undefined {
  if (!required(isTruncated, 'IsTruncated')) return undefined;
  if (next && next !== last) return next;
  throw new StoreFault('the store says that the listing goes on, but not where');
}

/** HTTP has no empty range, so one byte is fetched for the sake of the object's size. */
function rangeHeader(range: Interval | Suffix): string {
  if ('lastBytes' in range) return `bytes=-${Math.max(1, range.lastBytes)}`;
  return range.to > range.from ? `bytes=${range.from}-${range.to - 1}` : 'bytes=-1';
}

function checkedExtent(
  reply: Pick<GetObjectCommandOutput, 'ContentLength' | 'ContentRange'>,
  range: Interval | Suffix,
): { objectBytes: number; length: number } {
  const whole = [0, Number(reply.ContentLength) - 1, reply.ContentLength];
  const stated = /^bytes (\d+)-(\d+)\/(\d+)$/.exec(reply.ContentRange ?? '')?.slice(1) ?? whole;
  const [first, last, objectBytes = NaN] = stated.map(Number);
  if (!Number.isSafeInteger(objectBytes)) throw new StoreFault('the store does not say how large it is');
  const { from, to } = intervalOf(range, objectBytes);
  if (from < to && (first !== from || last !== to - 1))
    throw new StoreFault('the store, or a proxy before it, ignores the Range header');
  return { objectBytes, length: to - from };
}
