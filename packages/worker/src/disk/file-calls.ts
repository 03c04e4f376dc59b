// Node can neither lock a file nor punch a hole in it. An addon does both, but has no build for musl, as on Alpine.
import { createRequire } from 'node:module';
import { constants } from 'node:os';
import { getSystemErrorName } from 'node:util';
import type * as Koffi from 'koffi';
import pLimit from 'p-limit';
import { messageOf, ShoalError } from '#common/errors';

const F_OFD_SETLK = 37;
const F_WRLCK = 1;
const FLOCK_BYTES = 32;
const FALLOC_FL_KEEP_SIZE = 1;
const FALLOC_FL_PUNCH_HOLE = 2;
/** koffi refuses a call while 256 are under way. */
const CALLS_AT_ONCE = 64;

const require = createRequire(import.meta.url);

export interface FileCalls {
  /** Takes an exclusive lock on the open file, or gives false if another has it. */
  readonly tryLock: (descriptor: number) => boolean;
  /** Punches a hole. */
  readonly trim: (descriptor: number, offset: number, length: number) => Promise<void>;
}

export function loadFileCalls(): FileCalls {
  try {
    // The package is pinned to 1.5.1, which has no types, because 1.6.0 crashes Node 20 as it loads.
    return require('fs-native-extensions') as FileCalls;
  } catch (cause) {
    const { platform, arch } = process;
    if (platform === 'linux' && ['x64', 'arm64'].includes(arch)) return libcFileCalls();
    const [reason] = messageOf(cause).split('\n');
    throw new ShoalError(
      'INVALID_CONFIG',
      `a worker cannot lock its directories on ${platform}-${arch}, where fs-native-extensions does not load: ${reason}`,
      { cause },
    );
  }
}

/** The system calls that the addon makes on 64-bit Linux, so that each sees the other's locks. */
export function libcFileCalls(): FileCalls {
  const koffi = require('koffi') as typeof Koffi.default;
  const libc = koffi.load(null);
  const fcntl = libc.func('int fcntl(int, int, ...)');
  const fallocate = libc.func('int fallocate(int, int, int64_t, int64_t)');
  const limit = pLimit(CALLS_AT_ONCE);
  // The zeros after its type make a struct flock cover the whole file.
  const wholeFile = new Int16Array(new ArrayBuffer(FLOCK_BYTES)).fill(F_WRLCK, 0, 1);
  const punch: FileCalls['trim'] = (descriptor, offset, length) =>
    new Promise((resolve, reject) => {
      const mode = FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE;
      fallocate.async(descriptor, mode, offset, length, (error: Error | null, result: number) => {
        if (!error && result === 0) resolve();
        else reject(error ?? systemError('fallocate', koffi.errno()));
      });
    });
  return {
    tryLock(descriptor) {
      if (fcntl(descriptor, F_OFD_SETLK, 'void *', wholeFile) === 0) return true;
      const errno = koffi.errno();
      if (errno === constants.errno.EAGAIN) return false;
      throw systemError('fcntl', errno);
    },
    trim: (...hole) => limit(punch, ...hole),
  };
}

function systemError(call: string, errno: number): Error {
  const code = getSystemErrorName(-errno);
  return Object.assign(new Error(`${code}: ${call} failed`), { code });
}
