// Node has none of these calls. koffi makes them without a compiler.
import { createRequire } from 'node:module';
import type * as Koffi from 'koffi';

const F_SETFL = 4;
const O_NOATIME = 0o1000000;
const PROT_NONE = 0;
const MAP_SHARED = 1;

/** An address is a number, since those of 64-bit Linux have at most 53 bits unless a program asks for more. */
export interface Linux {
  readonly pageBytes: number;
  /** Stops reads from changing the file's time, which could wait for the disk. Only its owner may. */
  keepAccessTime(descriptor: number): boolean;
  /** Maps a file so that `residency` can be asked. Its bytes cannot be reached that way. It gives -1 if it fails. */
  map(descriptor: number, sizeBytes: number): number;
  unmap(address: number, sizeBytes: number): void;
  /** Sets the lowest bit of a byte for each page that can be read without waiting. */
  residency(address: number, sizeBytes: number, pages: Uint8Array): boolean;
  /** Gives how many bytes the socket took, which is 0 after any error. */
  sendFile(socket: number, descriptor: number, position: number, length: number): number;
}

/** Gives undefined on other systems, where every read takes the ordinary path. */
export function loadLinux(): Linux | undefined {
  if (process.platform !== 'linux' || !['x64', 'arm64'].includes(process.arch)) return undefined;
  const libc = (createRequire(import.meta.url)('koffi') as typeof Koffi.default).load(null);
  const declare = (prototype: string): ((...values: unknown[]) => number) =>
    libc.func(prototype) as (...values: unknown[]) => number;
  const fcntl = declare('int fcntl(int, int, ...)');
  const mmap = declare('int64_t mmap(int64_t, size_t, int, int, int, int64_t)');
  const munmap = declare('int munmap(int64_t, size_t)');
  const mincore = declare('int mincore(int64_t, size_t, void *)');
  const sendfile = declare('int64_t sendfile(int, int, void *, size_t)');
  const offset = new BigInt64Array(new ArrayBuffer(8));
  return {
    pageBytes: declare('int getpagesize()')(),
    keepAccessTime: (descriptor) => fcntl(descriptor, F_SETFL, 'int', O_NOATIME) === 0,
    map: (descriptor, sizeBytes) => mmap(0, sizeBytes, PROT_NONE, MAP_SHARED, descriptor, 0),
    unmap: (address, sizeBytes) => void munmap(address, sizeBytes),
    residency: (address, sizeBytes, pages) => mincore(address, sizeBytes, pages) === 0,
    sendFile(socket, descriptor, position, length) {
      offset[0] = BigInt(position);
      return Math.max(0, sendfile(socket, descriptor, offset, length));
    },
  };
}
