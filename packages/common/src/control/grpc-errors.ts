import { Metadata, type ServiceError, status, type StatusObject } from '@grpc/grpc-js';
import { type ErrorCode, fromFailure, ShoalError, toShoalError } from '../errors.ts';
import type { Directions } from './master-list.ts';

/** The trailer that carries Shoal's own error code beside the nearest gRPC status. */
const CODE_TRAILER = 'shoal-code';
const MASTERS_TRAILER = 'shoal-masters';
const LEADER_TRAILER = 'shoal-leader';
/** Each byte may take three in a trailer, and Java's gRPC refuses trailers over 8 KiB. */
const MAX_DETAIL_BYTES = 2000;

const STATUS_OF: Record<ErrorCode, status> = {
  INVALID_ARGUMENT: status.INVALID_ARGUMENT,
  INVALID_CONFIG: status.FAILED_PRECONDITION,
  NOT_FOUND: status.NOT_FOUND,
  CONFLICT: status.ALREADY_EXISTS,
  CLOSED: status.FAILED_PRECONDITION,
  ABORTED: status.ABORTED,
  UNSUPPORTED: status.UNIMPLEMENTED,
  UNAVAILABLE: status.UNAVAILABLE,
  TIMEOUT: status.DEADLINE_EXCEEDED,
  MAPS_PENDING: status.FAILED_PRECONDITION,
  NO_CAPACITY: status.RESOURCE_EXHAUSTED,
  LIMIT_EXCEEDED: status.OUT_OF_RANGE,
  DATA_LOST: status.DATA_LOSS,
  OUTPUT_CHANGED: status.FAILED_PRECONDITION,
  UNAUTHENTICATED: status.UNAUTHENTICATED,
  PERMISSION_DENIED: status.PERMISSION_DENIED,
  INTERNAL: status.INTERNAL,
};

export function toTrailers(directions: Directions | undefined): Metadata {
  const metadata = new Metadata();
  if (directions?.masters.length) metadata.set(MASTERS_TRAILER, directions.masters.join(','));
  if (directions?.leader) metadata.set(LEADER_TRAILER, directions.leader);
  return metadata;
}

export function directionsIn(trailers: Metadata): Directions {
  const [masters] = trailers.get(MASTERS_TRAILER);
  return {
    leader: trailers.get(LEADER_TRAILER)[0]?.toString(),
    masters: masters?.toString().split(',') ?? [],
  };
}

/** Whether a master sent it, and not gRPC for want of one. */
export function isAnswer({ metadata }: StatusObject): boolean {
  return metadata.get(CODE_TRAILER).length > 0;
}

export function toStatus(error: unknown, directions?: Directions): StatusObject {
  const { code, message } = toShoalError(error);
  const metadata = toTrailers(directions);
  metadata.set(CODE_TRAILER, code);
  return {
    code: STATUS_OF[code],
    details: Buffer.from(message).toString('utf8', 0, MAX_DETAIL_BYTES),
    metadata,
  };
}

export function fromStatus(error: StatusObject | ServiceError, master: string): ShoalError {
  const [code] = error.metadata.get(CODE_TRAILER);
  if (typeof code === 'string') return fromFailure({ code, message: error.details });
  if (error.code === status.UNIMPLEMENTED) {
    return new ShoalError('UNSUPPORTED', `${master} is not a Shoal master, or is too old: ${error.details}`);
  }
  if (error.code === status.RESOURCE_EXHAUSTED) return new ShoalError('LIMIT_EXCEEDED', error.details);
  const reason = error.details
    .replace(/^.*Last error: (Error: )?/, '')
    .replace(/\.? Resolution note:.*$/, '');
  const plain = /wrong version number|packet length too long/.test(reason);
  const why = plain ? 'it does not use TLS, and this client does (rss.tls.enabled)' : reason;
  return new ShoalError('UNAVAILABLE', `cannot reach the master at ${master}: ${why}`);
}
