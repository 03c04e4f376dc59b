import type { Interval } from '#common/protocol/messages';
import type { FileSystemSpace } from '#common/runtime/file-system-space';

/** Consecutive bytes of a file, scattered into `targets`. */
export interface Extent {
  readonly position: number;
  readonly targets: readonly Uint8Array[];
}

export interface FileStatus {
  readonly sizeBytes: number;
  /** Wall time. */
  readonly modifiedAt: number;
  readonly device: number;
}

export interface DeviceActivity {
  readonly inFlight: number;
  readonly completed: number;
}

/** The code of the error for a read past the end of a file. */
export const SHORT_READ = 'ESHORT';

export function shortRead(path: string, position: number): Error {
  return Object.assign(new Error(`${path} ends before byte ${position}`), { code: SHORT_READ });
}

/** A file's pages in the kernel's cache. None of these calls waits for the disk. */
export interface CachedFile {
  has(position: number, length: number): boolean;
  /** Gives false unless it has filled every target. */
  tryRead(extents: readonly Extent[]): boolean;
  /** Has the kernel send bytes that `has` has just found to a socket, and gives how many that took. */
  sendTo(socket: number, position: number, length: number): number;
}

/**
 * The file system. Files are named by path in every call, so descriptors do not grow in number with the data, and a file
 * that has vanished is noticed. Errors carry the system's codes.
 */
export interface Disk {
  /** Does nothing if it exists. Only `withParents` makes missing parents. */
  makeDirectory(path: string, withParents?: boolean): Promise<void>;
  removeDirectory(path: string): Promise<void>;
  list(path: string): Promise<string[]>;
  stat(path: string): Promise<FileStatus>;
  /** Makes or replaces a small file. */
  writeFile(path: string, content: Uint8Array): Promise<void>;
  readFile(path: string): Promise<Buffer>;
  /** Writes all of `parts` into a file that exists. */
  write(path: string, position: number, parts: readonly Uint8Array[]): Promise<void>;
  /** Fills every target. */
  read(path: string, extents: readonly Extent[]): Promise<void>;
  /** Gives a file that was read a moment ago. It must be used at once, and not be kept. */
  cached?(path: string): CachedFile | undefined;
  truncate(path: string, sizeBytes: number): Promise<void>;
  /** Syncs a file or a directory. */
  sync(path: string): Promise<void>;
  rename(from: string, to: string): Promise<void>;
  /** Does nothing if it is gone already. */
  remove(path: string): Promise<void>;
  /** Gives back the space of these bytes of a file, which then read as zeros. False where the file system cannot. */
  punchHoles(path: string, holes: readonly Interval[]): Promise<boolean>;
  space(path: string): Promise<FileSystemSpace>;
  /** Waits in the queue that all operations share, and touches no disk. */
  awaitTurn(): Promise<void>;
  /** Gives the way to release it, or undefined if it is taken. It ends with the process, however that ends. */
  lock(path: string): Promise<(() => Promise<void>) | undefined>;
  /** Gives undefined where the system does not say. */
  activity(device: number): Promise<DeviceActivity | undefined>;
}
