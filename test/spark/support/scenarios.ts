// The arguments and results of the Java jobs in the `rdd` and `sql` areas.
import type { Config } from '#daemon/local/daemon-process';
import type { SparkDriver } from './spark-driver.ts';

export interface PairsJob {
  readonly serializer: 'kryo' | 'java';
  readonly maps: number;
  readonly partitions: number;
  readonly recordsPerMap: number;
  /** How many different keys there may be. */
  readonly keys: number;
  readonly valueBytes: number;
  /** Repeated to fill each value. Without it values are random, and do not compress. */
  readonly text?: string;
  /** Where values of one key are first added up. */
  readonly combine?: 'map' | 'reduce';
  readonly ordered?: boolean;
}

export interface Partition {
  readonly records: number;
  readonly checksum: string;
  readonly ordered: boolean;
}

export interface Answer {
  readonly rows: string[];
  readonly operators: string[];
  readonly exchanges: {
    dataSize: number;
    recordsWritten: number;
    bytesWritten: number;
    recordsRead: number;
  }[];
}

const SMALL_JOB: PairsJob = {
  serializer: 'kryo',
  maps: 4,
  partitions: 5,
  recordsPerMap: 5000,
  keys: 2000,
  valueBytes: 40,
};

export function shufflePairs(spark: SparkDriver, job: Partial<PairsJob> = {}): Promise<Partition[]> {
  return spark.run('rdd.Pairs.shuffle', { ...SMALL_JOB, ...job });
}

export function runSql(spark: SparkDriver, sql: string, conf: Config = {}): Promise<Answer> {
  return spark.run('sql.Queries.run', { sql, conf });
}

/** Leaves out whether keys came in order, which is chance unless the job asked for it. */
export function contents(partitions: readonly Partition[]): Omit<Partition, 'ordered'>[] {
  return partitions.map(({ records, checksum }) => ({ records, checksum }));
}
