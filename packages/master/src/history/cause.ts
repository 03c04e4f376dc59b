import { countFallbacks, describeFallbacks } from '#common/protocol/fallbacks';
import type { JobSummary, ShuffleSummary } from '#common/protocol/messages';
import { describeDuration } from '#common/protocol/times';

/** A delay is worth naming from this length, and from this share of the job's time. */
const LEAST_DELAY_MS = 1000;
const LEAST_SHARE = 0.05;
const MEASURES: Record<string, string> = { records: 'records', rawBytes: 'bytes', bytes: 'stored bytes' };
const WAITS = [
  ['memoryWaitMs', "for room in the workers' memory"],
  ['diskWaitMs', "for room on the workers' disks"],
  ['quotaWaitMs', 'for room under a quota'],
] as const;

/** Says in a sentence what slowed a job, or nothing. A delay that was timed comes before a trouble that was only counted. */
export function causeOf(job: JobSummary, shuffles: readonly ShuffleSummary[]): string {
  const { lostMaps, rerunMaps, recoveryMs, quotaRefusals, revives, masterChanges } = job.figures!;
  // Shuffles that run side by side may add up to more than the job's time.
  const time = (delayMs: number): string => describeDuration(Math.min(delayMs, job.durationMs));
  const loss = `The output of ${count(Math.max(lostMaps, rerunMaps), 'map')} was lost`;
  const recovery =
    rerunMaps > 0 ? `${loss}, and running ${rerunMaps} again took ${time(recoveryMs)}.` : `${loss}.`;
  const [longest] = [
    { delayMs: recoveryMs, sentence: recovery },
    ...WAITS.map(([field, words]) => {
      const delayMs = job.figures![field];
      return { delayMs, sentence: `Its pushes waited ${time(delayMs)} ${words}.` };
    }),
  ].sort((a, b) => b.delayMs - a.delayMs);
  if (longest!.delayMs >= Math.max(LEAST_DELAY_MS, job.durationMs * LEAST_SHARE)) return longest!.sentence;
  if (lostMaps + rerunMaps > 0) return recovery;

  const fallbacks = countFallbacks(job.fallbacks);
  if (fallbacks > 0)
    return `${count(fallbacks, 'shuffle')} fell back to the engine's own: ${describeFallbacks(job.fallbacks!)}.`;
  if (quotaRefusals > 0) return `A quota refused ${count(quotaRefusals, 'request')}.`;
  const [skewed] = shuffles
    .filter(({ skew }) => skew?.hot)
    .sort((a, b) => b.figures!.bytes - a.figures!.bytes);
  if (skewed) {
    const { partition, ratio, measure } = skewed.skew!;
    const name = skewed.name || skewed.origin?.stage || skewed.id;
    const times = `${ratio.toFixed(1)} times the ${MEASURES[measure]} of a typical one`;
    return `Shuffle ${name} was skewed: partition ${partition} had ${times}.`;
  }
  if (revives > 0) return `A worker failed its writers, who had to move ${count(revives, 'location')}.`;
  return masterChanges > 0 ? 'The master restarted or failed over while its maps were running.' : '';
}

function count(number: number, noun: string): string {
  return `${number} ${noun}${number === 1 ? '' : 's'}`;
}
