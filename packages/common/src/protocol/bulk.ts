import protobuf from 'protobufjs';
import { messageOf, ShoalError } from '../errors.ts';
import { MAX_LIST_BYTES, MAX_MAPS } from './limits.ts';

/** Every other attempt may be an interval of its own. */
const MAX_FIELDS = MAX_MAPS / 2 + 64;

/**
 * A message may be large for the sake of its set of attempts, which decodes to no more than its size. Its other
 * lists decode to many times theirs, so they are measured first.
 */
export function checkBulk(message: Uint8Array, attemptsField: number): void {
  const reader = protobuf.Reader.create(message);
  let [fields, listBytes] = [0, 0];
  try {
    while (reader.pos < reader.len && fields <= MAX_FIELDS) {
      const start = reader.pos;
      const tag = reader.uint32();
      reader.skipType(tag & 7);
      fields++;
      if (tag >>> 3 !== attemptsField) listBytes += reader.pos - start;
    }
  } catch (cause) {
    throw new ShoalError('INVALID_ARGUMENT', `malformed message: ${messageOf(cause)}`, { cause });
  }
  if (fields <= MAX_FIELDS && listBytes <= MAX_LIST_BYTES) return;
  throw new ShoalError(
    'LIMIT_EXCEEDED',
    `beside its attempts, a message may have ${MAX_FIELDS} fields of ${MAX_LIST_BYTES} bytes in all`,
  );
}
