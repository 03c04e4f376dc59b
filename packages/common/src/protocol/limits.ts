import { ShoalError } from '../errors.ts';

export const KIB = 1024;
export const MIB = 1024 * KIB;

export const MAX_MAPS = 2 ** 20;
export const MAX_PARTITIONS = 2 ** 20;
export const MAX_RANGES = 16_384;
/** This keeps every manifest within one batch that the smallest pool can take. */
export const MAX_RANGE_PARTITIONS = 4096;
export const MAX_RECORD_BYTES = 256 * MIB;
export const MAX_NAME_BYTES = 1024;
export const MAX_BATCH_BYTES = 4 * MIB;
/** The batches of one frame. */
export const MAX_PAYLOAD_BYTES = 16 * MIB;
/** A protobuf message that a daemon sends, in a frame or a gRPC call. Those that list every attempt come nearest. */
export const MAX_MESSAGE_BYTES = 64 * MIB;
/** A client's request, unless it has a set of attempts. */
export const MAX_REQUEST_BYTES = 128 * KIB;
/** The lists in a request that has a set of attempts. */
export const MAX_LIST_BYTES = 8 * MIB;
/** A request that has a set of attempts, at 16 bytes each. */
export const MAX_BULK_BYTES = 16 * MAX_MAPS + MAX_LIST_BYTES + KIB;
/** A frame from a peer that has not said who it is. */
export const MAX_STRANGER_BYTES = 8 * KIB;
export const MAX_SECTIONS = 1024;
export const MAX_MANIFEST_BYTES = 256 * KIB;
export const MAX_FINGERPRINT_BYTES = 128;
export const MAX_TAGS = 32;
export const MAX_USER_BYTES = 256;
/** This many attempts may push to one copy, winners or not. */
export const MAX_COPY_ATTEMPTS = 2 * MAX_MAPS;
/** With this many locations, a shuffle's layout still fits in a message. */
export const MAX_LOCATIONS = 100_000;
export const MAX_USER_APPLICATIONS = 50_000;

export function checkInteger(name: string, value: number, min: number, max: number): void {
  if (Number.isInteger(value) && value >= min && value <= max) return;
  const shown = typeof value === 'number' ? String(value) : `a value of type ${typeof value}`;
  throw new ShoalError(
    'INVALID_ARGUMENT',
    `${name} must be a whole number from ${min} to ${max}, not ${shown}`,
  );
}

/** Lone surrogates are refused because UTF-8 would turn different names into the same bytes. */
export function checkName(what: string, name: string, maxBytes = MAX_NAME_BYTES): void {
  if (typeof name !== 'string' || name === '' || /\p{Surrogate}/u.test(name)) {
    throw new ShoalError('INVALID_ARGUMENT', `${what} must be non-empty, well-formed text`);
  }
  if (Buffer.byteLength(name) > maxBytes) {
    throw new ShoalError('LIMIT_EXCEEDED', `${what} is longer than ${maxBytes} bytes`);
  }
}
/** A worker uploads many objects below this size at once, and larger ones in turn. */
export const SMALL_OBJECT_BYTES = 2 * MIB;
/** Copies are added to an object until it has this much, so a deadline that passes in mid-object wastes little more. */
export const OBJECT_BYTES = 256 * MIB;
export const MAX_OBJECT_COPIES = 1024;
