import { ShoalError } from './errors.ts';

export function describeBytes(bytes: number): string {
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB'];
  const power = Math.min(units.length - 1, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return `${Number((bytes / 1024 ** power).toFixed(1))}${units[power]}`;
}

type Amount = number | string;

/** The same words from the master and from a worker. */
export function quotaExceeded(
  holder: string,
  what: string,
  limit: Amount,
  used: Amount,
  wanted?: Amount,
): ShoalError {
  const more = wanted === undefined ? '' : `, and needs ${wanted} more`;
  return new ShoalError(
    'LIMIT_EXCEEDED',
    `${holder} has a quota of ${limit} on ${what}: it uses ${used}${more} (see "shoal quota")`,
  );
}
