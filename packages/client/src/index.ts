/// <reference lib="esnext.disposable" preserve="true" />
export type * from './api.ts';
export { connect, openShuffle } from './connect.ts';
export { DataLostError, type ErrorCode, ShoalError } from '#common/errors';
export type * from './jobs/api.ts';
export { runJob, runOnce } from './jobs/index.ts';
export { JobError } from './jobs/job-error.ts';
export type * from './keyed/api.ts';
export { codecs } from './keyed/codecs.ts';
export { keyValue } from './keyed/key-value.ts';
export { hashPartition } from './partitioning/hash.ts';
export { rangeBounds, rangePartitioner } from './partitioning/range.ts';
export { planReads } from './plan-reads.ts';
export { toReadable, toReadableStream, toWritable, toWritableStream } from './streams.ts';
