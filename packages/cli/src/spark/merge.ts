import { delimiter } from 'node:path';
import { formatAddress } from '#common/address';
import { addresses } from '#common/settings/address-types';
import { defaultSettings } from '#common/settings/load';
import type { ExistingDefaults } from './existing-defaults.ts';
import type { Property } from './properties.ts';

export const COMET_MANAGER = /\.(Shoal)?Comet(Celeborn)?ShuffleManager$/;
const SHOAL_COMET_MANAGER = 'io.shoal.spark.comet.ShoalCometShuffleManager';

/** Spark takes the last line for a key, so a list repeats the user's entries, and any other change gets a warning. */
export function mergeProperties(
  wanted: readonly Property[],
  { name, values }: ExistingDefaults,
): { properties: Property[]; warnings: string[] } {
  const warnings: string[] = [];
  const properties = wanted.map(([key, value]): Property => {
    const before = values.get(key);
    if (!before || before === value) return [key, value];
    // The plain manager would turn Comet off.
    if (key === 'spark.shuffle.manager' && COMET_MANAGER.test(before)) return [key, SHOAL_COMET_MANAGER];
    const merged = mergeList(key, value, before);
    if (merged === undefined)
      warnings.push(
        `${key} is ${JSON.stringify(before)} in ${name}, and now becomes ${JSON.stringify(value)}`,
      );
    return [key, merged ?? value];
  });
  return { properties, warnings };
}

function mergeList(key: string, value: string, before: string): string | undefined {
  // The plugin comes first, so that an older copy of it cannot win. All its classes are its own, so it hides nothing.
  if (key.endsWith('.extraClassPath'))
    return [value, ...before.split(delimiter).filter((entry) => entry !== value)].join(delimiter);
  if (key !== 'spark.rss.master.address') return undefined;
  const [ours, theirs] = [listedMasters(value), listedMasters(before)];
  // Lists with no master in common may be two clusters, and a job must not wander between those.
  return ours.some((master) => theirs.includes(master))
    ? [...new Set([...ours, ...theirs])].join(',')
    : undefined;
}

function listedMasters(text: string): string[] {
  const usualPort = defaultSettings()['master.port'];
  return addresses.parse(text)?.map(({ host, port = usualPort }) => formatAddress({ host, port })) ?? [];
}
