import { orderBy, sum } from '#common/collections';
import { ShoalError } from '#common/errors';
import { MIB } from '#common/protocol/limits';
import type { Interval, ObjectBlock } from '#common/protocol/messages';
import type { Clock } from '#common/runtime/clock';
import { checkAborted, ignore, nextTurn } from '#common/runtime/waiting';
import { Column } from '../column.ts';
import type { Copy } from '../copies/copy.ts';
import { encodeIndex } from '../index/block-format.ts';
import { EVERYTHING } from '../index/selection.ts';
import { StreamTable } from '../index/stream-table.ts';
import { MANIFESTS, type Plan, readChecked } from '../read-batches.ts';
import type { StoredShuffle } from '../stored-shuffle.ts';
import { encodeEnd } from './object-format.ts';
import type { ObjectOutput } from './object-output.ts';

/** A copy is planned about this far at a time, so that a large one costs no more heap than a small one. */
const PLAN_BYTES = 64 * MIB;
const PLAN_BATCHES = 65_536;
/** Offsets within a block have 32 bits. */
const BLOCK_BYTES = 512 * MIB;
const READ_BYTES = 4 * MIB;
/** Checking a tiny batch takes more memory than its bytes. */
const READ_BATCHES = 8192;
const HELD_INDEX_BYTES = 4 * MIB;

type Source = Pick<StoredShuffle, 'id' | 'attempts' | 'medium' | 'plan' | 'scrubber'>;

/** A member is a copy, as it was when its upload began. */
interface Member {
  readonly index: number;
  readonly copy: Copy;
  /** Each attempt has here the number of its stream. */
  readonly streams: Column;
  /** Each stream has here its attempt, and how many of its batches are yet to be written. */
  readonly attempts: number[];
  readonly unwritten: number[];
}

/** Writes sealed copies as one object. Every batch is checked, and the object claims none that it lacks. */
export class ObjectWriter {
  readonly #source: Source;
  readonly #output: ObjectOutput;
  readonly #clock: Clock;
  readonly #signal: AbortSignal;
  readonly #table: StreamTable;
  readonly #blocks: ObjectBlock[] = [];
  /** These blocks are written, and their index is not. */
  #held: { readonly block: ObjectBlock; readonly index: Buffer }[] = [];
  #scratch = Buffer.alloc(0);

  constructor(source: Source, output: ObjectOutput, clock: Clock, signal: AbortSignal) {
    this.#source = source;
    this.#output = output;
    this.#clock = clock;
    this.#signal = signal;
    this.#table = new StreamTable(source.attempts);
  }

  /** The copies should be in order of range, in which readers go through them. */
  async write(copies: readonly Copy[]): Promise<void> {
    const members = copies.map((copy, index) => this.#list(copy, index));
    for (const member of members)
      for (const span of spansIn(member.copy)) await this.#writeSpan(member, span);
    const tailPosition = this.#output.position;
    for (const member of members) await this.#writeSpan(member, MANIFESTS);
    await this.#writeIndex();
    for (const { copy, attempts, unwritten } of members) {
      if (unwritten.some((left, stream) => left !== 0 && !copy.attempts.isDiscarded(attempts[stream]!)))
        throw new ShoalError('UNAVAILABLE', `a copy in ${copy.place} changed while it was being moved out`);
    }
    const summary = {
      streams: { shuffle: this.#source.id, ...this.#table.written() },
      copies: copies.map(({ key, partitions }) => ({ ...key, partitions })),
      blocks: this.#blocks,
    };
    await this.#output.write(encodeEnd(summary, this.#output.position - tailPosition));
    await this.#output.finish();
  }

  #list(copy: Copy, index: number): Member {
    const member: Member = { index, copy, streams: new Column(), attempts: [], unwritten: [] };
    for (let attempt = 0; attempt < copy.attempts.size; attempt++) {
      if (copy.streams.lengthOf(attempt) === 0) continue;
      const positions = copy.streams.positionsOf(attempt);
      const [sizeBytes, manifest] = [copy.streams.sizeOf(attempt), copy.streams.hasManifest(attempt)];
      this.#table.add(copy.key, attempt, { sizeBytes, manifest, positions });
      member.streams.set(attempt, member.attempts.length);
      member.attempts.push(attempt);
      member.unwritten.push(sum(positions, ({ from, to }) => to - from));
    }
    return member;
  }

  async #writeSpan(member: Member, span: Interval): Promise<void> {
    const { attempts } = this.#source;
    const stored = await this.#source.plan(member.copy, span, EVERYTHING);
    const byMap = stored.select(orderBy(stored.length, (row) => attempts.mapOf(stored.attempt(row))));
    const sorted = byMap.select(orderBy(byMap.length, (row) => byMap.partition(row)));
    for (const batches of sorted.chunks(BLOCK_BYTES)) await this.#writeBlock(member, batches);
  }

  async #writeBlock(member: Member, batches: Plan): Promise<void> {
    const streamOfRow = batches.rows().map((row) => member.streams.get(batches.attempt(row)));
    for (const stream of streamOfRow) member.unwritten[stream]!--;
    const { index, pages } = encodeIndex(batches, streamOfRow, this.#source.attempts);
    const block = { copy: member.index, dataPosition: this.#output.position, indexPosition: 0, pages };
    this.#blocks.push(block);
    for (let start = 0, chunk; start < batches.length; start += chunk.length)
      await this.#output.write(
        await this.#read(member.copy, (chunk = batches.chunkAt(start, READ_BYTES, READ_BATCHES))),
      );
    this.#held.push({ block, index });
    if (sum(this.#held, (one) => one.index.length) >= HELD_INDEX_BYTES) await this.#writeIndex();
  }

  async #read(copy: Copy, chunk: Plan): Promise<Buffer> {
    // A read from the page cache never waits, and would keep pushes and heartbeats out.
    await nextTurn(this.#clock);
    checkAborted(this.#signal);
    const sizeBytes = chunk.totalBytes();
    if (this.#scratch.length < sizeBytes)
      this.#scratch = Buffer.allocUnsafeSlow(sizeBytes + (sizeBytes >> 2));
    const stored = this.#scratch.subarray(0, sizeBytes);
    const batches = await readChecked(this.#source, chunk, stored);
    // The space of an attempt that was discarded meanwhile may be holes, and nobody will ask for it.
    if (batches.every((batch, row) => batch ?? copy.attempts.isDiscarded(chunk.attempt(row)))) return stored;
    if (!copy.dropped) await this.#source.scrubber.scrub(copy).catch(ignore);
    throw new ShoalError('UNAVAILABLE', `a copy in ${copy.place} is damaged, or has moved`);
  }

  async #writeIndex(): Promise<void> {
    for (const { block, index } of this.#held) {
      block.indexPosition = this.#output.position;
      await this.#output.write(index);
    }
    this.#held = [];
  }
}

function* spansIn({ partitions, streams }: Copy): Generator<Interval, void> {
  const { from, to } = partitions!;
  const step = Math.ceil(
    (to - from) * Math.min(1, PLAN_BYTES / streams.sizeBytes, PLAN_BATCHES / streams.batches),
  );
  for (let start = from; start < to; start += step) yield { from: start, to: Math.min(to, start + step) };
}
