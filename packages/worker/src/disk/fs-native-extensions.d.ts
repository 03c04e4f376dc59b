// The package is pinned to 1.5.1, which has no types, because 1.6.0 crashes Node 20 as it loads.
declare module 'fs-native-extensions' {
  /** Takes an exclusive lock on the open file, or gives false if another has it. */
  export function tryLock(fd: number): boolean;
  /** Punches a hole. */
  export function trim(fd: number, offset: number, length: number): Promise<void>;
}
