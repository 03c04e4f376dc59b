import { Form } from '#common/protocol/short-batch';
import { Attempts } from '../../src/storage/copies/attempts.ts';
import { Copies } from '../../src/storage/copies/copy.ts';
import { BatchList, newRow, type Row } from '../../src/storage/index/batch-list.ts';
import type { Plan } from '../../src/storage/read-batches.ts';

/** Gives two copies that are in no store, and some attempts, of which two share each map. */
export function copiesWith(attempts: number): Copies {
  const copies = new Copies({ shuffle: 'shuffle', store: 'store' }, '/disk', new Attempts());
  for (const range of [0, 1]) copies.findOrCreate(range, 1);
  for (let index = 0; index < attempts; index++)
    copies.attempts.findOrAdd(Buffer.alloc(16, index), 0, index >> 1);
  return copies;
}

export function rowOf(fields: Partial<Row>): Row {
  return { ...newRow(), sizeBytes: 48, form: Form.whole, ...fields };
}

export function listFrom(rows: readonly Row[]): Plan {
  const list = new BatchList();
  for (const row of rows) list.add(undefined, row);
  return list as Plan;
}

export function rowsOf(list: BatchList): Row[] {
  return Array.from(list.rows(), (row) => ({
    copy: list.copy(row),
    attempt: list.attempt(row),
    partition: list.partition(row),
    number: list.number(row),
    position: list.position(row),
    offset: list.offset(row),
    sizeBytes: list.sizeBytes(row),
    form: list.form(row),
    fragment: list.isFragment(row),
  }));
}
