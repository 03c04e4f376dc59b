import { streamChunks } from '#common/data/chunk-stream';
import { hasCode, messageOf, ShoalError } from '#common/errors';
import { type Batch, readBatches } from '#common/protocol/batch';
import { checkInteger, MAX_MAPS } from '#common/protocol/limits';
import { abortable, within } from '#common/runtime/waiting';
import type { ReadOptions, Span } from '../api.ts';
import { checkFields, checkOptions, checkType, refuse } from '#common/arguments';
import type { Attachment } from '../session/attachment.ts';
import type { ShuffleView } from '../session/shuffle-view.ts';
import { awaitWinners } from './await-winners.ts';
import { CopyWalk, type Reading, type Source } from './copy-walk.ts';
import { followWinners } from './follow.ts';
import type { PinnedWinners } from './pinned-winners.ts';
import type { TakenChunk } from './record-batches.ts';
import { type Window, windowsOf } from './windows.ts';

/** Workers cut chunks to a quarter of the default size. Without more of them in flight, a pause here idles the worker. */
const AHEAD_FACTOR = 2;
/** A call's last try may pass its timeout, and then gives a better reason than a timer would. */
const LAST_TRY_MS = 1000;

export async function* readShuffle(
  attachment: Attachment,
  view: ShuffleView,
  partitions: number | Span,
  options: ReadOptions,
): AsyncGenerator<TakenChunk, void> {
  const { shape, session } = view;
  checkOptions('read', options, ['maps', 'follow', 'waitMs', 'signal']);
  const { maps, follow, waitMs = session.settings['stage.end.timeout'], signal: caller } = options;
  if (typeof partitions === 'object') checkSpan('partitions', partitions, shape.partitions);
  else checkInteger('partition', partitions, 0, shape.partitions - 1);
  if (maps !== undefined) checkSpan('maps', maps, view.maps ?? MAX_MAPS);
  checkType('follow', follow, 'boolean');
  if (typeof waitMs !== 'number' || !(waitMs >= 0)) refuse('waitMs', 'a number, 0 or more', waitMs);
  const span = typeof partitions === 'object' ? { ...partitions } : { from: partitions, to: partitions + 1 };

  const scope = attachment.scope(caller);
  const { signal } = scope;
  try {
    const wait = [view, maps && { ...maps }, waitMs, signal] as const;
    let first: PinnedWinners | undefined;
    for await (const pinned of follow ? followWinners(...wait) : [await awaitWinners(...wait)]) {
      first ??= pinned;
      yield* readPinned({ view, pinned, signal }, span);
    }
    if (first) await confirm(view, first, signal);
  } finally {
    scope.cancel();
    scope.end();
  }
}

/** Only the master knows whether a map was replaced meanwhile, so a read does not end without its word. */
async function confirm(view: ShuffleView, pinned: PinnedWinners, signal: AbortSignal): Promise<void> {
  const { clock, settings } = view.session;
  const limitMs = settings['rpc.timeout'] + LAST_TRY_MS;
  try {
    // A refresh may first wait for another's, and so take twice the timeout.
    await within(clock, limitMs, 'the wait for the master', abortable(view.refresh(), signal));
  } catch (cause) {
    if (signal.aborted || !hasCode(cause, 'UNAVAILABLE', 'TIMEOUT')) throw cause;
    const what = `cannot confirm that shuffle ${view.shape.id} did not change during this read`;
    throw new ShoalError('UNAVAILABLE', `${what}: ${messageOf(cause)}; read again from the start`, { cause });
  }
  pinned.checkGeneration();
}

async function* readPinned(reading: Reading, span: Span): AsyncGenerator<TakenChunk, void> {
  const { pinned, signal } = reading;
  if (pinned.maps.length === 0) return;
  for await (const window of windowsOf(reading, span)) {
    for await (const batches of readWindow(reading, window)) {
      pinned.checkGeneration();
      yield { batches, signal };
    }
  }
}

function checkSpan(name: string, span: Span, limit: number): void {
  checkFields(`the span { from, to } of ${name}`, span, ['from', 'to']);
  checkInteger(`${name}.from`, span.from, 0, limit);
  checkInteger(`${name}.to`, span.to, span.from, limit);
}

async function* readWindow(reading: Reading, window: Window): AsyncGenerator<Batch[]> {
  const { range, counters } = window;
  for (let partition = counters.partition; partition !== undefined; partition = counters.partition) {
    const walk = new CopyWalk(reading, range);
    for await (const source of walk.sources()) {
      try {
        yield* fetchFrom(reading, window, source, walk);
      } catch (error) {
        walk.failed(source, error);
      }
      // The next partition starts again from the first epoch.
      if (counters.partition !== partition) break;
    }
  }
}

/** Takes from one copy all that it can add, up to the first partition that it cannot finish. */
async function* fetchFrom(
  { view, pinned, signal }: Reading,
  { range, to: windowEnd, counters }: Window,
  source: Source,
  walk: CopyWalk,
): AsyncGenerator<Batch[]> {
  const { key, endpoint, connection } = source;
  const { settings } = view.session;
  const from = counters.partition!;
  // With several epochs, a partition must be finished in all of them before the next begins.
  const to = view.layout.locationsOf(range).length > 1 ? from + 1 : windowEnd;
  const request = { key, attempts: pinned.nameFor(endpoint), partitions: { from, to }, ...counters.starts() };
  const options = {
    ahead: settings['fetch.chunk.maxReqsInFlight'] * AHEAD_FACTOR,
    timeoutMs: settings['fetch.chunk.timeout'],
    signal,
  };

  for await (const { payload } of streamChunks(connection, { name: 'fetch', request }, options)) {
    const { batches, whole } = readBatches(payload);
    const taken = batches.filter((batch) => counters.take(pinned.indexOf(batch.attempt) ?? -1, batch));
    if (taken.length > 0) {
      walk.advanced(source);
      yield taken;
    }
    if (!whole) {
      view.damage.report(range);
      throw new ShoalError('UNAVAILABLE', 'a batch failed its checksum');
    }
    const due = counters.partition;
    if (due === undefined || (batches.at(-1)?.partition ?? from) > due) return;
  }
}
