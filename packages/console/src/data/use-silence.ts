import { useEffect, useState } from 'preact/hooks';
import { type Overview, request } from './api.ts';

/** After this long a silence the master is asked, and after as long again without an answer it counts as away. */
const PATIENCE_MS = 2000;

/**
 * Says whether the master has fallen silent. A frozen one closes no socket, and the live statistics may be a minute
 * apart, so it asks. When they are overdue although the master answers, `receive` gets the answer in their place.
 */
export function useSilence(overview: Overview | undefined, receive: (overview: Overview) => void): boolean {
  const [silent, setSilent] = useState(false);
  useEffect(() => {
    setSilent(false);
    if (!overview) return undefined;
    const dueAt = Date.now() + overview.liveIntervalMs;
    let [over, timer] = [false, 0];
    const wait = (): void => void (timer = window.setTimeout(() => void ask(), PATIENCE_MS));
    const ask = async (): Promise<void> => {
      timer = window.setTimeout(() => setSilent(true), PATIENCE_MS);
      const answer = await request<Overview>('cluster').catch(() => undefined);
      if (over) return;
      clearTimeout(timer);
      setSilent(!answer);
      if (answer && Date.now() > dueAt) receive(answer);
      else wait();
    };
    wait();
    return () => {
      over = true;
      clearTimeout(timer);
    };
  }, [overview]);
  return silent;
}
