import { ShoalError } from '../errors.ts';

export const KIB = 1024;
export const MIB = 1024 * KIB;

export const MAX_MAPS = 2 ** 20;
export const MAX_PARTITIONS = 2 ** 20;
export const MAX_RANGES = 256;
/** Keeps every manifest within one batch that the smallest pool can take. */
export const MAX_RANGE_PARTITIONS = MAX_PARTITIONS / MAX_RANGES;
export const MAX_RECORD_BYTES = 256 * MIB;
export const MAX_NAME_BYTES = 1024;
export const MAX_BATCH_BYTES = 4 * MIB;
/** The batches of one frame. */
export const MAX_PAYLOAD_BYTES = 16 * MIB;
/** A protobuf message, in a frame or a gRPC call. Those that list every map's attempt come nearest. */
export const MAX_MESSAGE_BYTES = 64 * MIB;
export const MAX_SECTIONS = 1024;

export function checkInteger(name: string, value: number, min: number, max: number): void {
  if (Number.isInteger(value) && value >= min && value <= max) return;
  const shown = typeof value === 'number' ? String(value) : `a value of type ${typeof value}`;
  throw new ShoalError(
    'INVALID_ARGUMENT',
    `${name} must be a whole number from ${min} to ${max}, not ${shown}`,
  );
}

/** Lone surrogates are refused because UTF-8 would turn different names into the same bytes. */
export function checkName(what: string, name: string): void {
  if (typeof name !== 'string' || name === '' || /\p{Surrogate}/u.test(name)) {
    throw new ShoalError('INVALID_ARGUMENT', `${what} must be non-empty, well-formed text`);
  }
  if (Buffer.byteLength(name) > MAX_NAME_BYTES) {
    throw new ShoalError('LIMIT_EXCEEDED', `${what} is longer than ${MAX_NAME_BYTES} bytes`);
  }
}
