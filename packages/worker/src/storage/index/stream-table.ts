// A block's summary lists its streams by range, epoch and map. Each has these varints: the range, the epoch, the index
// of its attempt in the summary's ids, the map, twice its bytes plus 1 if the manifest is among them, the number of
// intervals of positions, and the start and end of each.
import { getOrAdd, orderBy, sum } from '#common/collections';
import { MANIFEST_PARTITION } from '#common/protocol/batch';
import { ATTEMPT_BYTES } from '#common/protocol/ids';
import type { BlockSummary, Interval } from '#common/protocol/messages';
import { VarintReader, VarintWriter } from '#common/protocol/varints';
import { Column } from '../column.ts';
import type { Attempts } from '../copies/attempts.ts';
import type { Copies } from '../copies/copy.ts';
import type { BatchList } from './batch-list.ts';
import type { BlockStreams } from './page-format.ts';

/** This is what one block holds of one stream. */
export interface ListedStream {
  readonly range: number;
  readonly epoch: number;
  /** The attempt's id starts at `idAt` in these bytes. */
  readonly ids: Uint8Array;
  readonly idAt: number;
  readonly map: number;
  readonly sizeBytes: number;
  readonly manifest: boolean;
  readonly positions: readonly Interval[];
}

export function blockStreams(copies: readonly number[], attempts: readonly number[]): BlockStreams {
  const isNarrow = copies.every((copy) => copy < 2 ** 16);
  return {
    copies: isNarrow ? Uint16Array.from(copies) : Uint32Array.from(copies),
    attempts: Uint32Array.from(attempts),
  };
}

/** Writes the list of streams of a block or an object. */
export class StreamTable {
  readonly #attempts: Attempts;
  readonly #ids = new VarintWriter();
  readonly #table = new VarintWriter();
  /** Each attempt has here its index among the ids, plus one. */
  readonly #listed = new Column();

  constructor(attempts: Attempts) {
    this.#attempts = attempts;
  }

  add(
    { range, epoch }: Pick<ListedStream, 'range' | 'epoch'>,
    attempt: number,
    { sizeBytes, manifest, positions }: Pick<ListedStream, 'sizeBytes' | 'manifest' | 'positions'>,
  ): void {
    const [ids, table, listed] = [this.#ids, this.#table, this.#listed];
    if (listed.get(attempt) === 0) {
      ids.copy(this.#attempts.ids.bytes, attempt * ATTEMPT_BYTES, (attempt + 1) * ATTEMPT_BYTES);
      listed.set(attempt, ids.length / ATTEMPT_BYTES);
    }
    for (const number of [range, epoch, listed.get(attempt) - 1, this.#attempts.mapOf(attempt)])
      table.number(number);
    table.number(2 * sizeBytes + Number(manifest));
    table.number(positions.length);
    for (const { from, to } of positions) {
      table.number(from);
      table.number(to);
    }
  }

  written(): { attempts: Buffer; streamTable: Buffer } {
    return { attempts: this.#ids.written(), streamTable: this.#table.written() };
  }
}

export function encodeStreams(
  batches: BatchList,
  copies: Copies,
): { streams: BlockStreams; streamOfRow: Uint32Array; attempts: Buffer; streamTable: Buffer } {
  const table = new StreamTable(copies.attempts);
  const [copyOfStream, attemptOfStream]: [number[], number[]] = [[], []];
  const streamOfRow = new Uint32Array(batches.length);
  for (const rows of rowsByStream(batches, copies)) {
    const [copy, attempt] = [batches.copy(rows[0]!), batches.attempt(rows[0]!)];
    let [sizeBytes, manifest] = [0, false];
    for (const row of rows) {
      streamOfRow[row] = copyOfStream.length;
      sizeBytes += batches.sizeBytes(row);
      manifest ||= batches.partition(row) === MANIFEST_PARTITION;
    }
    copyOfStream.push(copy);
    attemptOfStream.push(attempt);
    table.add(copies.at(copy).key, attempt, { sizeBytes, manifest, positions: positionsOf(batches, rows) });
  }
  return { streams: blockStreams(copyOfStream, attemptOfStream), streamOfRow, ...table.written() };
}

/** Gives the rows of each stream in turn. The order rests on nothing that a restart changes. */
function* rowsByStream(batches: BatchList, copies: Copies): Generator<number[], void> {
  const streams = new Map<number, Column>();
  const firstRows: number[] = [];
  const lastRows: number[] = [];
  const nextRows = new Uint32Array(batches.length);
  for (let row = 0; row < batches.length; row++) {
    const numbers = getOrAdd(streams, batches.copy(row), newColumn);
    const stream = numbers.get(batches.attempt(row)) - 1;
    if (stream < 0) numbers.set(batches.attempt(row), firstRows.push(row));
    else nextRows[lastRows[stream]!] = row;
    lastRows[stream < 0 ? lastRows.length : stream] = row;
  }
  const keyOf = (row: number): { range: number; epoch: number } => copies.at(batches.copy(row)).key;
  const mapOf = (row: number): number => copies.attempts.mapOf(batches.attempt(row));
  firstRows.sort(
    (a, b) => keyOf(a).range - keyOf(b).range || keyOf(a).epoch - keyOf(b).epoch || mapOf(a) - mapOf(b),
  );
  for (const first of firstRows) {
    const rows = [first];
    for (let row = nextRows[first]!; row > 0; row = nextRows[row]!) rows.push(row);
    yield rows;
  }
}

function newColumn(): Column {
  return new Column();
}

function positionsOf(batches: BatchList, rows: readonly number[]): readonly Interval[] {
  const intervals: Interval[] = [];
  let last: Interval | undefined;
  for (const index of orderBy(rows.length, (at) => batches.position(rows[at]!))) {
    const position = batches.position(rows[index]!);
    if (last && last.to >= position) last.to = position + 1;
    else intervals.push((last = { from: position, to: position + 1 }));
  }
  return intervals;
}

/** Gives a block's streams in the order of their numbers, from either format. */
export function* streamsIn(summary: BlockSummary, dataBytes: number): Generator<ListedStream, void> {
  const batchBytes = dataBytes / sum(summary.pages, ({ entries }) => entries);
  for (const { attempt, positions, ...rest } of summary.streams) {
    const sizeBytes = Math.round(sum(positions, ({ from, to }) => to - from) * batchBytes);
    yield { ...rest, ids: Buffer.from(attempt, 'hex'), idAt: 0, sizeBytes, positions };
  }
  for (const table = new VarintReader(summary.streamTable); !table.done;) {
    const [range, epoch, attempt, map, size] = [
      table.number(),
      table.number(),
      table.number(),
      table.number(),
      table.number(),
    ];
    const positions = [];
    for (let left = table.number(); left > 0; left--)
      positions.push({ from: table.number(), to: table.number() });
    const [sizeBytes, manifest] = [Math.floor(size / 2), size % 2 === 1];
    yield {
      range,
      epoch,
      ids: summary.attempts,
      idAt: attempt * ATTEMPT_BYTES,
      map,
      sizeBytes,
      manifest,
      positions,
    };
  }
}
