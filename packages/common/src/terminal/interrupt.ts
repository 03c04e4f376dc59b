import { setMaxListeners } from 'node:events';
import { ShoalError } from '../errors.ts';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

/**
 * Runs a job that has to clean up after itself. A signal aborts the job, and once the job has unwound the
 * process dies of that signal, which is how a shell learns to stop its script too.
 */
export async function runInterruptible(job: (signal: AbortSignal) => Promise<void>): Promise<void> {
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  const received: NodeJS.Signals[] = [];
  // A repeat does not cut the clean-up short: under npm, one Ctrl-C arrives twice.
  const onSignal = (name: NodeJS.Signals): void => {
    received[0] ??= name;
    controller.abort(new ShoalError('ABORTED', `interrupted by ${name}`));
  };
  for (const name of SIGNALS) process.on(name, onSignal);
  try {
    await job(controller.signal);
  } finally {
    for (const name of SIGNALS) process.off(name, onSignal);
    if (received[0]) process.kill(process.pid, received[0]);
  }
}
