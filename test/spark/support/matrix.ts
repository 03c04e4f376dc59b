// A version names a Spark release, and then a Scala or a Java if not the release's usual Scala or the machine's Java.

export const OLDEST = '3.2.4-java8';
export const NEWEST = '4.3.0';

/** Every minor release, both Scalas at each end of Spark 3, and each Java on the oldest and newest Spark that takes it. */
export const MATRIX = [
  OLDEST,
  '3.2.4-java11',
  '3.2.2-scala2.13-java8',
  '3.3.4-java17',
  '3.4.4-java11',
  '3.5.10-java8',
  '3.5.10-java11',
  '3.5.10-scala2.13-java17',
  '4.0.5-java21',
  '4.1.4-java17',
  '4.2.1-java21',
  '4.3.0-java17',
  '4.3.0-java21',
];

/** True under `npm run test:spark`. `npm run test:system` runs a selection. */
export const FULL = process.env.SHOAL_SPARK_TIER === 'full';

/** True in CI, which has time for only a few of the comparisons with built-in shuffle. */
export const SMOKE = process.env.SHOAL_SPARK_TIER === 'smoke';

const CHOSEN = process.env.SHOAL_SPARK_VERSIONS?.split(',');

/** The versions that the job suite runs on. `SHOAL_SPARK_VERSIONS` takes others, with commas between them. */
export const JOB_VERSIONS = CHOSEN?.[0] === 'all' ? MATRIX : (CHOSEN ?? [NEWEST, OLDEST]);

/** The versions that the other suites run on. Their jobs need Java 17. */
export const VERSIONS = CHOSEN ?? (FULL ? [NEWEST, '3.5.10'] : [NEWEST]);

interface Platform {
  readonly spark: string;
  readonly scala: string;
  readonly java: number | undefined;
}

export function platformOf(version: string): Platform {
  const [, spark, scala, java] = /^(\d+\.\d+\.\d+)(?:-scala(2\.1\d))?(?:-java(\d+))?$/.exec(version) ?? [];
  if (!spark) throw new Error(`${version} is no version such as 4.3.0 or 3.5.10-scala2.13-java11`);
  return { spark, scala: scala ?? usualScala(spark), java: java ? Number(java) : undefined };
}

export function usualScala(spark: string): string {
  return spark.startsWith('3.') ? '2.12' : '2.13';
}
