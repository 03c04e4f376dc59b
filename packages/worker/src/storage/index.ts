// The rest of the worker imports the storage core through this file alone.
export { Directory, type DirectoryPlan } from './medium/directory.ts';
export { cannotUse, lockDirectories } from './medium/lock-directories.ts';
export type { Reservation } from './pool/arena.ts';
export { MANIFESTS, type Plan, spansOf } from './read-batches.ts';
export { type CopyView as Copy, Storage, type StorageOptions } from './storage.ts';
export type { Report } from './store.ts';
export type { Filter } from './stored-shuffle.ts';
