export const OLDEST = '3.5.10';
export const NEWEST = '4.3.0';

/** True under `npm run test:spark`. `npm run test:system` runs a selection. */
export const FULL = process.env.SHOAL_SPARK_TIER === 'full';

/** True in CI, which has time for only a few of the comparisons with built-in shuffle. */
export const SMOKE = process.env.SHOAL_SPARK_TIER === 'smoke';

/** The Spark versions that a suite runs on. `SHOAL_SPARK_VERSIONS` takes others, with commas between them. */
export const VERSIONS = process.env.SHOAL_SPARK_VERSIONS?.split(',') ?? (FULL ? [NEWEST, OLDEST] : [NEWEST]);
