// The rest of the worker imports the storage core through this file alone.
export { Column } from './column.ts';
export { Positions } from './copies/positions.ts';
export { BatchList, newRow } from './index/batch-list.ts';
export { EVERYTHING, FewAttempts, type Selection } from './index/selection.ts';
export { Directory, type DirectoryPlan } from './medium/directory.ts';
export { cannotUse, lockDirectories } from './medium/lock-directories.ts';
export type { Reservation } from './pool/arena.ts';
export { MANIFESTS, type Plan, spansOf, visitStored } from './read-batches.ts';
export { type CopyView as Copy, Storage, type StorageOptions } from './storage.ts';
export type { Report } from './store.ts';
export type { Incoming } from './stored-shuffle.ts';
export type { Loans } from './tier/read-ahead.ts';
