import { ShoalError } from '../errors.ts';
import type { Interval } from '../protocol/messages.ts';
import type { Suffix } from './object-store.ts';

/** A name that starts with a dot could lead out of the prefix, or be taken for a draft. */
const NAME = /^[^./\0][^/\0]*$/;

export function isName(text: string): boolean {
  return NAME.test(text);
}

export function checkedFolder(folder: string): string {
  if (folder.split('/').every(isName)) return folder;
  throw new ShoalError('INVALID_ARGUMENT', `${JSON.stringify(folder)} cannot name anything in a store`);
}

export function checkedKey(key: string): string {
  if (checkedFolder(key).includes('/')) return key;
  throw new ShoalError('INVALID_ARGUMENT', `the key ${JSON.stringify(key)} names no folder`);
}

/** Gives the bytes that a range means in an object of this size. */
export function intervalOf(range: Interval | Suffix, objectBytes: number): Interval {
  if ('lastBytes' in range) return { from: Math.max(0, objectBytes - range.lastBytes), to: objectBytes };
  if (range.to <= objectBytes) return range;
  throw new StoreFault(`it has ${objectBytes} bytes, and those up to ${range.to} were asked for`);
}

/** This is a cause in Shoal's own words, which are safe to show. */
export class StoreFault extends Error {
  readonly code: FaultCode;

  constructor(reason: string, code: FaultCode = 'UNAVAILABLE') {
    super(reason);
    this.code = code;
  }

  /** It has no `cause`, since a log would print all that a server's reply holds. */
  toError(store: string, what: string): ShoalError {
    return new ShoalError(this.code, `${store}: cannot ${what}: ${this.message}`);
  }
}

type FaultCode = 'NOT_FOUND' | 'INVALID_CONFIG' | 'UNAVAILABLE';

export const GIVEN_UP = new StoreFault('the call was given up before the store answered');
