/** Gives "250 ms", "3.5 s", "2 min 5 s" or "1 h 20 min". */
export function describeDuration(durationMs: number): string {
  if (durationMs < 1000) return `${Math.floor(durationMs)} ms`;
  if (durationMs < 60_000) return `${Math.floor(durationMs / 100) / 10} s`;
  const seconds = Math.floor(durationMs / 1000);
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
  return `${Math.floor(seconds / 3600)} h ${Math.floor(seconds / 60) % 60} min`;
}
