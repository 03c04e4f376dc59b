import fc from 'fast-check';
import { expect, it } from 'vitest';
import type { Location } from '#common/protocol/messages';
import { below, listOf, SEEDED } from '../../../../test/support/property.ts';
import type { Allocation } from '../../src/write/batch-memory.ts';
import {
  type SendResult,
  type Outgoing,
  RangeStream,
  type RetryAction,
} from '../../src/write/range-stream.ts';

const locationAt = (epoch: number): Location => ({ range: 0, epoch, sealed: false, copies: [] });
const numberOf = ({ bytes }: Allocation): number => bytes[0]!;

/** Each batch has ten bytes, which give its number. */
function streamOf(batches: number): RangeStream {
  const stream = new RangeStream(0);
  for (let number = 0; number < batches; number++)
    stream.enqueue({ bytes: Buffer.alloc(10, number) } as Allocation);
  stream.moveTo(locationAt(1));
  return stream;
}

/** Sends one batch for each outcome. */
function remedyFor(stream: RangeStream, outcomes: SendResult[]): RetryAction | undefined {
  const sections = outcomes.map(() => stream.take(10, true)!);
  sections.forEach((section, at) => stream.settle(section, outcomes[at]!));
  return stream.rewind();
}

it('acknowledges each batch once, in order, and its stream lengths name exactly those', () => {
  const trouble = fc.constantFrom<SendResult[]>(
    'BUSY',
    'CLOSED',
    'PEER_FAILED',
    'CORRUPT',
    'RESET',
    'SILENT',
  );
  const step = fc.record({
    sends: fc.boolean(),
    pick: below(4),
    outcome: fc.oneof({ arbitrary: fc.constant<SendResult>('STORED'), weight: 3 }, trouble),
    // The worker may hold a section although the writer hears of a failure.
    kept: fc.boolean(),
  });
  const property = fc.property(listOf(step, 100), (steps) => {
    const stream = streamOf(30);
    const copies = new Map<number, number[]>([[1, []]]);
    const inFlight: [Outgoing, SendResult][] = [];
    const acknowledged: number[] = [];
    const run = ({ sends, pick, outcome, kept }: (typeof steps)[0]): void => {
      const { epoch } = stream.location!;
      const copy = copies.get(epoch)!;
      const section = sends && stream.canSend ? stream.take(pick * 10, true) : undefined;
      if (section) {
        const gap = section.position > copy.length;
        if (!gap && (kept || outcome === 'STORED')) {
          copy.push(...section.allocations.slice(copy.length - section.position).map(numberOf));
        }
        inFlight.push([section, gap ? 'GAP' : outcome]);
        return;
      }
      for (const answer of inFlight.splice(pick % (inFlight.length || 1), 1)) {
        acknowledged.push(...stream.settle(...answer).map(numberOf));
      }
      if (stream.rewind() !== 'revive') return;
      copies.set(epoch + 1, []);
      stream.moveTo(locationAt(epoch + 1));
    };
    steps.forEach(run);
    for (let turn = 0; turn < 200 && !stream.empty; turn++)
      run({ sends: true, pick: 0, outcome: 'STORED', kept: true });

    const all = Array.from({ length: 30 }, (_, number) => number);
    expect(acknowledged).toEqual(all);
    expect(stream.lengths().flatMap(({ epoch, length }) => copies.get(epoch)!.slice(0, length))).toEqual(all);
  });
  fc.assert(property, SEEDED);
});

it.each<[SendResult[], RetryAction | undefined]>([
  [['STORED', 'STORED'], undefined],
  [['STORED', 'BUSY', 'GAP'], 'back-off'],
  [['GAP'], 'revive'],
  [['BUSY', 'RESET'], 'retry'],
  [['CORRUPT', 'GAP'], 'retry'],
  [['BUSY', 'CLOSED'], 'revive'],
  [['RESET', 'PEER_FAILED'], 'revive'],
  [['SILENT'], 'revive'],
])('answers %j with %s', (outcomes, action) => {
  const stream = streamOf(3);
  expect([remedyFor(stream, outcomes), stream.failedEpoch]).toEqual([action, action === 'revive' ? 1 : 0]);
});

it('revives at the second reset in a row', () => {
  const stream = streamOf(3);
  const outcomes: SendResult[] = ['RESET', 'STORED', 'RESET', 'RESET'];
  expect(outcomes.map((outcome) => remedyFor(stream, [outcome]))).toEqual([
    'retry',
    undefined,
    'retry',
    'revive',
  ]);
});

it('neither sends nor rewinds after a failure until every section is answered', () => {
  const stream = streamOf(3);
  const [first, second] = [stream.take(10, true)!, stream.take(10, true)!];
  stream.settle(first, 'BUSY');
  expect([stream.canSend, stream.rewind()]).toEqual([false, undefined]);
  stream.settle(second, 'GAP');
  expect(stream.rewind()).toBe('back-off');
  expect(stream.take(9, false)).toBeUndefined();
  expect(stream.take(29, false)).toMatchObject({ position: 0, sizeBytes: 20 });
});
