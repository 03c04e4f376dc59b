/// <reference types="node" preserve="true" />
import { Readable, Writable } from 'node:stream';
import { ReadableStream, WritableStream } from 'node:stream/web';
import { checkMethods, refuse } from '#common/arguments';
import { ShoalError } from '#common/errors';
import type { Writer } from './api.ts';
import { BORROWING_READS } from './read/record-batches.ts';

/** A `Writer`, whose pairs are a partition and a record, or a `KeyValueWriter`. */
type PairSink<A, B> = Omit<Writer, 'write'> & { write(first: A, second: B): boolean };

function checkWriter(call: string, writer: unknown): void {
  checkMethods(`the argument of ${call}()`, 'a writer', writer, ['write', 'drain', 'commit', 'abort']);
}

function checkRead(call: string, read: unknown): void {
  checkMethods(`the argument of ${call}()`, 'a read, such as shuffle.read(0)', read, [Symbol.asyncIterator]);
  if (BORROWING_READS.has(read as object))
    throw new ShoalError('INVALID_ARGUMENT', `${call}() reads ahead, and so cannot take a read that borrows`);
}

/** A string or a longer row can be indexed too, and would be written in part. */
function writePair<A, B>(writer: PairSink<A, B>, pair: [A, B]): boolean {
  if (!Array.isArray(pair) || (pair as unknown[]).length > 2)
    refuse('each item of the stream', 'an array of two', pair);
  return writer.write(pair[0], pair[1]);
}

/** A stream of pairs to write. Its end commits the attempt, and a failure aborts it. */
export function toWritable<A, B>(writer: PairSink<A, B>): Writable {
  checkWriter('toWritable', writer);
  const settle = (step: Promise<unknown>, done: (error?: Error) => void): void => {
    step.then(() => done(), done);
  };
  return new Writable({
    objectMode: true,
    write(pair: [A, B], _encoding, done) {
      let hasRoom;
      try {
        hasRoom = writePair(writer, pair);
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
  checkWriter('toWritableStream', writer);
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
    write: (pair) => orAbort(() => (writePair(writer, pair) ? undefined : writer.drain())),
    close: () => orAbort(() => writer.commit()),
    abort: () => writer.abort(),
  });
}

/** A stream of what a read yields. It takes one item ahead, and its end or destruction ends the read. */
export function toReadable(read: AsyncIterable<unknown>): Readable {
  checkRead('toReadable', read);
  return Readable.from(read, { highWaterMark: 1 });
}

/** The same, as a web stream. */
export function toReadableStream<T>(read: AsyncIterable<T>): ReadableStream<T> {
  checkRead('toReadableStream', read);
  return ReadableStream.from(read);
}
