// etcd takes at most 128 operations and 1.5 MiB in a transaction, and a write of the master's may have any size.
// A larger write is therefore staged first: its parts, then a mark that they are whole, then its changes, and last the
// removal of the stage. Whoever finds the mark applies the changes again, and whoever does not ignores the parts.
import { decode, encode } from '#common/protocol/messages';
import type { Change } from '../../store/key-value-store.ts';

/** One of the 128 is for the fence. */
const MAX_OPERATIONS = 127;
const MAX_BYTES = 1024 * 1024;
const PART_BYTES = MAX_BYTES / 2;
/** The group's prefix, and the framing. */
const OVERHEAD_BYTES = 128;

export const STATE = 'state/';
export const STAGE = 'stage/';
const MARK = `${STAGE}whole`;

/** A put, a delete, or with the key `STAGE` the removal of all that is under it. */
export type Operation = Change;

const CLEAR_STAGE: Operation = { key: STAGE };

function cut(changes: readonly Change[], maxCount: number, maxBytes: number): Change[][] {
  const groups: Change[][] = [];
  let bytes = Infinity;
  for (const change of changes) {
    const size = change.key.length + (change.value?.length ?? 0) + OVERHEAD_BYTES;
    if ((bytes += size) > maxBytes || groups.at(-1)!.length === maxCount) {
      groups.push([]);
      bytes = size;
    }
    groups.at(-1)!.push(change);
  }
  return groups;
}

/** Cuts changes that need not happen together into transactions. */
export function inTransactions(changes: readonly Change[]): Change[][] {
  return cut(changes, MAX_OPERATIONS, MAX_BYTES);
}

function inState(changes: readonly Change[]): Operation[] {
  return changes.map((change) => ({ ...change, key: STATE + change.key }));
}

/** The transactions that carry out a write. After any number of them, it has happened whole or not at all. */
export function planWrite(write: readonly Change[]): Operation[][] {
  // etcd refuses a transaction that has a key twice.
  const changes = [...new Map(write.map((change) => [change.key, change])).values()];
  const operations = inState(changes);
  const direct = cut(operations, MAX_OPERATIONS, MAX_BYTES);
  if (direct.length <= 1) return direct;
  const parts = cut(changes, Infinity, PART_BYTES).map((part, index) => ({
    key: STAGE + String(index),
    value: encode('StagedChanges', { changes: part }),
  }));
  const mark = { key: MARK, value: new Uint8Array() };
  return cut([...parts, mark, ...operations, CLEAR_STAGE], MAX_OPERATIONS, MAX_BYTES);
}

/** The transactions that finish or undo a write that its leader left halfway. */
export function planRecovery(entries: ReadonlyMap<string, Uint8Array>): Operation[][] {
  if (!entries.has(`${STAGE}0`)) return [];
  const parts: Change[][] = [];
  for (let part; entries.has(MARK) && (part = entries.get(STAGE + String(parts.length)));) {
    parts.push(decode('StagedChanges', part).changes);
  }
  return cut([...inState(parts.flat()), CLEAR_STAGE], MAX_OPERATIONS, MAX_BYTES);
}
