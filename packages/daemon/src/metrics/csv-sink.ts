import { mkdirSync } from 'node:fs';
import { mkdir, open } from 'node:fs/promises';
import { join } from 'node:path';
import type { Logger } from 'pino';
import type { Registry } from 'prom-client';
import { messageOf, ShoalError } from '#common/errors';
import { every, systemClock, type Timer } from '#common/runtime/clock';
import { coalesce, ignore, within } from '#common/runtime/waiting';

const COLUMNS = ['time', 'metric', 'labels', 'value'];
const LAST_WRITE_MS = 2000;

export interface CsvOptions {
  readonly periodMs: number;
  readonly directory: string;
  /** Begins each file's name. */
  readonly name: string;
}

/** Appends every series but the histograms' buckets to a file for each day, and once more when it is disposed. */
export class CsvSink implements AsyncDisposable {
  readonly #registry: Registry;
  readonly #options: CsvOptions;
  readonly #timer: Timer;
  readonly #write: () => Promise<void>;

  constructor(registry: Registry, options: CsvOptions, log: Logger) {
    try {
      mkdirSync(options.directory, { recursive: true });
    } catch (cause) {
      throw new ShoalError('INVALID_CONFIG', `cannot use sink.csv.directory: ${messageOf(cause)}`, { cause });
    }
    this.#registry = registry;
    this.#options = options;
    let failing = false;
    this.#write = coalesce(async () => {
      try {
        await this.#append();
        failing = false;
      } catch (error) {
        if (!failing) log.warn(`cannot write metrics to ${options.directory}: ${messageOf(error)}`);
        failing = true;
      }
    });
    this.#timer = every(systemClock, options.periodMs, () => void this.#write());
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#timer.cancel();
    await within(systemClock, LAST_WRITE_MS, 'the last write', this.#write()).catch(ignore);
  }

  async #append(): Promise<void> {
    const { stringify } = await import('csv-stringify/sync');
    const { directory, name } = this.#options;
    const time = new Date().toISOString();
    const rows = (await this.#registry.getMetricsAsJSON()).flatMap((metric) =>
      metric.values
        .filter(({ labels, value }) => !('le' in labels) && Number.isFinite(value))
        .map((series) => {
          // Each cell begins with a name of Shoal's own, so a spreadsheet takes none for a formula.
          const labels = Object.entries(series.labels).map(
            ([label, text]) => `${label}=${JSON.stringify(text)}`,
          );
          return [
            time,
            'metricName' in series ? (series.metricName ?? metric.name) : metric.name,
            labels.join(' '),
            series.value,
          ];
        }),
    );
    await mkdir(directory, { recursive: true });
    const file = await open(join(directory, `${name}.${time.slice(0, 10)}.csv`), 'a');
    try {
      await file.appendFile(stringify(rows, { columns: COLUMNS, header: (await file.stat()).size === 0 }));
    } finally {
      await file.close();
    }
  }
}
