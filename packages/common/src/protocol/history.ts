import type { JobSummary } from './messages.ts';

/** What the history can be sorted by. They are all numbers, since a master sorts a long list while calls wait. */
export const JOB_SORTS = new Map<string, (job: JobSummary) => number>([
  ['startedMs', (job) => job.startedMs],
  ['endedMs', (job) => job.endedMs],
  ['durationMs', (job) => job.durationMs],
  ['shuffles', (job) => job.shuffles],
  ['figures.bytes', (job) => job.figures!.bytes],
  ['figures.records', (job) => job.figures!.records],
]);
