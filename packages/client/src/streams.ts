/// <reference types="node" preserve="true" />
import { Readable, Writable } from 'node:stream';
import { ReadableStream, WritableStream } from 'node:stream/web';
import type { Writer } from './api.ts';

/** A `Writer`, whose pairs are a partition and a record, or a `KeyValueWriter`. */
type PairSink<A, B> = Omit<Writer, 'write'> & { write(first: A, second: B): boolean };

/** A stream of pairs to write. Its end commits the attempt, and a failure aborts it. */
export function toWritable<A, B>(writer: PairSink<A, B>): Writable {
  const settle = (step: Promise<unknown>, done: (error?: Error) => void): void => {
    step.then(() => done(), done);
  };
  return new Writable({
    objectMode: true,
    write(pair: [A, B], _encoding, done) {
      let hasRoom;
      try {
        hasRoom = writer.write(pair[0], pair[1]);
      } catch (error) {
        done(error as Error);
        return;
      }
      if (hasRoom) done();
      else settle(writer.drain(), done);
    },
    final: (done) => settle(writer.commit(), done),
    destroy: (error, done) => settle(writer.abort(), done.bind(null, error)),
  });
}

/** The same, as a web stream. */
export function toWritableStream<A, B>(writer: PairSink<A, B>): WritableStream<[A, B]> {
  // A sink that throws is not aborted by its stream.
  const orAbort = async (step: () => Promise<unknown> | undefined): Promise<void> => {
    try {
      await step();
    } catch (error) {
      await writer.abort();
      throw error;
    }
  };
  return new WritableStream({
    write: (pair) => orAbort(() => (writer.write(pair[0], pair[1]) ? undefined : writer.drain())),
    close: () => orAbort(() => writer.commit()),
    abort: () => writer.abort(),
  });
}

/** A stream of what a read yields. It takes one item ahead, and its end or destruction ends the read. */
export function toReadable(read: AsyncIterable<unknown>): Readable {
  return Readable.from(read, { highWaterMark: 1 });
}

/** The same, as a web stream. */
export function toReadableStream<T>(read: AsyncIterable<T>): ReadableStream<T> {
  return ReadableStream.from(read);
}
