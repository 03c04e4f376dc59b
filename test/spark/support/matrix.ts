export const OLDEST = '3.5.10';
export const NEWEST = '4.3.0';

/** True under `npm run test:spark`. `npm run test:system` runs only what fits in CI. */
export const FULL = process.env.SHOAL_SPARK_TIER === 'full';

/** The Spark versions that a suite runs on. `SHOAL_SPARK_VERSIONS` takes others, with commas between them. */
export const VERSIONS = process.env.SHOAL_SPARK_VERSIONS?.split(',') ?? (FULL ? [NEWEST, OLDEST] : [NEWEST]);
