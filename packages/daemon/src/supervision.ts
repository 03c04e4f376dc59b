import { ShoalError } from '#common/errors';

/** What a supervised daemon tells its parent. It is `listening` before it is `ready`. */
export type Report =
  | {
      readonly event: 'listening' | 'ready';
      readonly address: string;
      readonly httpHost: string;
      readonly httpPort: number;
    }
  | { readonly event: 'failed'; readonly code: string; readonly message: string };

/** Ties this process's life to its parent's, and gives the way to report to it. */
export function acceptSupervision(): (report: Report) => void {
  if (!process.send)
    throw new ShoalError('INVALID_ARGUMENT', '--supervised needs a parent with an IPC channel');
  // The data goes with the parent, so there is nothing to flush.
  const die = (): void => void process.kill(process.pid, 'SIGKILL');
  if (!process.connected) die();
  process.once('disconnect', die);
  return (report) => void process.send?.(report, (error: Error | null) => error && die());
}
