/// <reference lib="esnext.disposable" preserve="true" />
import type { Application, ClientOptions, ConnectOptions, Shuffle, ShuffleHandle } from './api.ts';
import { joinApplication } from './application.ts';
import { checkOptions } from '#common/arguments';
import { checkHandle } from './handle.ts';
import { sessionFor } from './session/process-sessions.ts';
import { attachShuffle } from './shuffle.ts';

export type * from './api.ts';
export { DataLostError, type ErrorCode, ShoalError } from '#common/errors';
export type * from './keyed/api.ts';
export { codecs } from './keyed/codecs.ts';
export { keyValue } from './keyed/key-value.ts';
export { hashPartition } from './partitioning/hash.ts';
export { rangeBounds, rangePartitioner } from './partitioning/range.ts';
export { planReads } from './plan-reads.ts';
export { toReadable, toReadableStream, toWritable, toWritableStream } from './streams.ts';

/** Joins or starts an application. */
export async function connect(options: ConnectOptions): Promise<Application> {
  checkOptions('connect', options, ['name', 'id', 'ttlMs', 'origin', 'master', 'token', 'config', 'signal']);
  return joinApplication(sessionFor(options), options);
}

/** Attaches to a shuffle from any process. The handle names its master, unless the options name another. */
export async function openShuffle(handle: ShuffleHandle, options: ClientOptions = {}): Promise<Shuffle> {
  checkOptions('openShuffle', options, ['master', 'token', 'config', 'signal']);
  return attachShuffle(sessionFor(options, checkHandle(handle)), handle, options);
}
