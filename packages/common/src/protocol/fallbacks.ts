import type { Fallbacks } from './messages.ts';

/** Why an engine used its own shuffle: the field that counts it, its label in metrics, and its words for people. */
export const FALLBACK_CAUSES = [
  { field: 'unreachable', label: 'unreachable', words: 'Shoal was unreachable' },
  { field: 'noCapacity', label: 'no_capacity', words: 'Shoal had no capacity' },
  { field: 'overLimit', label: 'over_limit', words: 'a quota or limit was reached' },
] as const;

export function countFallbacks(fallbacks: Fallbacks | null): number {
  return FALLBACK_CAUSES.reduce((total, { field }) => total + (fallbacks?.[field] ?? 0), 0);
}

/** Gives "2 because Shoal was unreachable, 1 because …", without the causes that never occurred. */
export function describeFallbacks(fallbacks: Fallbacks): string {
  return FALLBACK_CAUSES.filter(({ field }) => fallbacks[field] > 0)
    .map(({ field, words }) => `${fallbacks[field]} because ${words}`)
    .join(', ');
}
