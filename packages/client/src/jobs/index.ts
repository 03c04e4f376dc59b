import type { JobOptions } from './api.ts';
import './script/launch.ts';

/**
 * Maps the lines of files to keys and values, and reduces each key to lines of output, on all cores of this machine.
 * Each task process gets the functions by running the script again, up to this call: see `runOnce`.
 */
export async function runJob<K, V>(options: JobOptions<K, V>): Promise<void> {
  // Programs that run no job do not pay for loading it.
  return (await import('./text/run-job.ts')).runJob(options);
}

/** Runs `action` in the main process only. Task processes get a copy of its result in its place. */
export async function runOnce<T>(action: () => T | Promise<T>): Promise<T> {
  return (await import('./script/steps.ts')).runOnce(action);
}
