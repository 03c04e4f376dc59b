import type { VNode } from 'preact';
import { useContext } from 'preact/hooks';
import { LiveContext } from '../data/use-live.ts';

/** It stays in view, and what follows it is greyed. */
export function StaleNotice(): VNode | null {
  const { overview, silent, error } = useContext(LiveContext);
  if (!overview || (!silent && !error)) return null;
  return (
    <p class="notice bad stale" role="alert">
      <b>These figures are stale.</b> The master last answered at{' '}
      {new Date(overview.now!.timeMs).toTimeString().slice(0, 8)}.
    </p>
  );
}
