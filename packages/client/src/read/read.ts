import { checkFields, checkOptions, checkType, refuse } from '#common/arguments';
import { hasCode, messageOf, ShoalError } from '#common/errors';
import { checkInteger, MAX_MAPS } from '#common/protocol/limits';
import { abortable, within } from '#common/runtime/waiting';
import type { Borrowing, ReadOptions, Span } from '../api.ts';
import type { Attachment } from '../session/attachment.ts';
import type { ShuffleView } from '../session/shuffle-view.ts';
import { awaitWinners } from './await-winners.ts';
import type { Reading } from './copy-walk.ts';
import { followWinners } from './follow.ts';
import type { PinnedWinners } from './pinned-winners.ts';
import { readWindow } from './read-window.ts';
import type { TakenChunk } from './record-batches.ts';
import { windowsOf } from './windows.ts';

/** A call's last try may pass its timeout, and then gives a better reason than a timer would. */
const LAST_TRY_MS = 1000;

export async function* readShuffle(
  attachment: Attachment,
  view: ShuffleView,
  partitions: number | Span,
  options: ReadOptions & Borrowing,
): AsyncGenerator<TakenChunk, void> {
  const { shape, session } = view;
  checkOptions('read', options, ['maps', 'follow', 'waitMs', 'borrow', 'signal']);
  const { maps, follow, borrow, waitMs = session.settings['stage.end.timeout'], signal: caller } = options;
  if (typeof partitions === 'object') checkSpan('partitions', partitions, shape.partitions);
  else checkInteger('partition', partitions, 0, shape.partitions - 1);
  if (maps !== undefined) checkSpan('maps', maps, view.maps ?? MAX_MAPS);
  checkType('follow', follow, 'boolean');
  checkType('borrow', borrow, 'boolean');
  if (typeof waitMs !== 'number' || !(waitMs >= 0)) refuse('waitMs', 'a number, 0 or more', waitMs);
  const span = typeof partitions === 'object' ? { ...partitions } : { from: partitions, to: partitions + 1 };

  const scope = attachment.scope(caller);
  const { signal } = scope;
  try {
    const wait = [view, maps && { ...maps }, waitMs, signal] as const;
    let first: PinnedWinners | undefined;
    for await (const pinned of follow ? followWinners(...wait) : [await awaitWinners(...wait)]) {
      first ??= pinned;
      yield* readPinned({ view, pinned, signal, borrow }, span);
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
