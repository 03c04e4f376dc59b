import type { ShuffleSummary } from '#common/protocol/messages';
import { EngineAttempts } from '../healing/engine-attempts.ts';
import type { Measured } from '../operating/partition-sizes.ts';
import { skewOf } from '../operating/skew.ts';
import { isWritten, type ShuffleState } from '../state/entities.ts';
import { noFigures, raiseFigures } from './figures.ts';

const MAX_CHARACTERS = 200;

/** Cuts a user's text to what the history keeps. */
export function clip(text: string): string {
  if (text.length <= MAX_CHARACTERS) return text;
  return `${text.slice(0, MAX_CHARACTERS - 1).replace(/[\ud800-\udbff]$/, '')}…`;
}

/** Follows one shuffle, and keeps its summary. */
export class ShuffleLog {
  readonly shuffle: ShuffleState;
  readonly summary: ShuffleSummary;
  /** Maps may have written since its sizes were last taken in full. */
  outdated = true;
  /** This is the latest measurement, while it is under way. */
  measuring: Promise<void> | undefined;
  #engine: EngineAttempts | undefined;
  #lostAt: number | undefined;
  #lost: Set<number> | undefined;
  #losses = 0;
  #entriesSeen = 0;
  #finished: number;
  #mostFinished: number;

  constructor(shuffle: ShuffleState, nowMs: number) {
    const { shape, origin, maps } = shuffle;
    this.shuffle = shuffle;
    this.#finished = this.#mostFinished = finishedOf(shuffle);
    this.summary = {
      id: shape.id,
      name: clip(shape.name ?? ''),
      origin: origin && { stage: clip(origin.stage), callSite: clip(origin.callSite) },
      partitions: shape.partitions,
      maps,
      startedMs: nowMs,
      writtenMs: isWritten(shuffle) ? nowMs : 0,
      endedMs: 0,
      figures: noFigures(),
      skew: null,
      measured: false,
    };
  }

  /** Follows a commit, a loss, a seal or an engine's report. It gives whether there is news. */
  progressed(nowMs: number): boolean {
    const { shuffle, summary } = this;
    const [before, finished] = [this.#finished, finishedOf(shuffle)];
    this.#finished = finished;
    this.outdated ||= finished > before;
    summary.maps = shuffle.maps;
    if (finished < before) this.#lostAt ??= nowMs;
    const commits = shuffle.winners.entries.length > 0;
    const isRecovered = commits ? this.#followWinners() : this.#followEngine(before);
    if (isRecovered) this.#endRecovery(nowMs);
    const written = isWritten(shuffle);
    if (written) summary.writtenMs ||= nowMs;
    return written || isRecovered || finished < before;
  }

  /** An engine that chooses its own winners has been told that these are lost. */
  attemptsLost(attempts: readonly string[], nowMs: number): void {
    if (this.shuffle.winners.entries.length > 0) return;
    const { length } = (this.#engine ??= new EngineAttempts()).noteLost(attempts);
    this.summary.figures!.lostMaps += length;
    if (length > 0) this.#lostAt ??= nowMs;
  }

  /** Sizes with a location missing do not replace those that were whole. */
  measured(sizes: Measured): void {
    const { summary } = this;
    const isWhole = sizes.silentLocations + sizes.uncountedLocations === 0;
    const totals = {
      bytes: total(sizes.bytes),
      rawBytes: total(sizes.rawBytes),
      records: total(sizes.records),
    };
    this.outdated ||= !isWhole;
    if (isWhole) Object.assign(summary.figures!, totals);
    else raiseFigures(summary.figures!, totals);
    if (!isWhole && summary.measured) return;
    summary.measured = isWhole;
    const { verdict, ratio, measure, partition } = skewOf(sizes).skew;
    const matters = verdict !== 'empty' && verdict !== 'small';
    summary.skew = matters ? { ratio, measure, partition, hot: verdict === 'skewed' } : null;
  }

  /** Takes in what an earlier master recorded. */
  resume(earlier: ShuffleSummary): void {
    const { summary } = this;
    const masterChanges = summary.figures!.masterChanges + earlier.figures!.masterChanges;
    raiseFigures(summary.figures!, { ...earlier.figures, masterChanges });
    summary.startedMs = earlier.startedMs;
    summary.writtenMs = earlier.writtenMs || summary.writtenMs;
    summary.skew ??= earlier.skew;
    summary.measured ||= earlier.measured;
    if (earlier.measured && summary.writtenMs === earlier.writtenMs && isWritten(this.shuffle))
      this.outdated = false;
  }

  end(nowMs: number): void {
    this.#endRecovery(nowMs);
    this.summary.endedMs = nowMs;
  }

  /** Gives whether the last lost map has just been run again. */
  #followWinners(): boolean {
    const { entries } = this.shuffle.winners;
    let rerun = false;
    for (; this.#entriesSeen < entries.length; this.#entriesSeen++) {
      const { map, lost } = entries[this.#entriesSeen]!;
      if (lost) {
        (this.#lost ??= new Set()).add(map);
        this.#losses++;
      } else if (this.#lost?.delete(map)) rerun = true;
    }
    if (!this.#lost) return false;
    raiseFigures(this.summary.figures!, {
      lostMaps: this.#losses,
      rerunMaps: this.#losses - this.#lost.size,
    });
    return rerun && this.#lost.size === 0;
  }

  /** An engine's count goes down after a loss, so what it regains was run again. */
  #followEngine(before: number): boolean {
    const regained = Math.max(0, Math.min(this.#finished, this.#mostFinished) - before);
    this.summary.figures!.rerunMaps += regained;
    this.#mostFinished = Math.max(this.#mostFinished, this.#finished);
    return this.#finished > before && this.#finished === this.#mostFinished && this.#lostAt !== undefined;
  }

  #endRecovery(nowMs: number): void {
    this.summary.figures!.recoveryMs += Math.max(0, nowMs - (this.#lostAt ?? nowMs));
    this.#lostAt = undefined;
  }
}

function finishedOf({ winners, finishedMaps }: ShuffleState): number {
  return Math.max(winners.committed, finishedMaps);
}

function total(sizes: Float64Array): number {
  return sizes.reduce((sum, size) => sum + size, 0);
}
