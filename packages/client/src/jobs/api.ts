// The public types of local jobs.
import type { ClientOptions } from '../api.ts';
import type { Codec } from '../keyed/api.ts';

/** An array, a generator or a promise of one will do, and so will nothing. */
export type Results<T> = Iterable<T> | AsyncIterable<T> | null | undefined | void;

export interface LineSource {
  /** The file is named as it is in `input`. */
  readonly file: string;
  /** This is the file's first line, if the job has `header: true`. */
  readonly header: string | undefined;
}

export interface JobOptions<K, V> extends Pick<ClientOptions, 'token' | 'config' | 'signal'> {
  /** Files of UTF-8 text. `-` is standard input. */
  input: string | readonly string[];
  /** The first line of each file is not mapped. */
  header?: boolean;
  /** The file appears whole, or not at all. Default: standard output. */
  output?: string;
  /** Without this, an output file that exists is refused. */
  overwrite?: boolean;
  /** Gives `[key, value]` pairs for a line, which comes without its ending. */
  map: (line: string, source: LineSource) => Results<readonly [K, V]> | Promise<Results<readonly [K, V]>>;
  /** Merges two values of one key, so that less is shuffled. `reduce` then gets a single value. */
  combine?: (a: V, b: V) => NoInfer<V>;
  /** Gives the line or lines of output for a key. The values are in the order of the input. */
  reduce: (key: K, values: [V, ...V[]]) => string | Results<string> | Promise<string | Results<string>>;
  /** The output is in the order of its bytes. Default: `codecs.ordered`. */
  key?: Codec<K>;
  /** Default: `codecs.json`. */
  value?: Codec<V>;
  /** Each runs the script again, up to this job. With 0, tasks run in this process. Default: up to one for each core. */
  processes?: number;
  /** How often a failed task is tried again, and how often lost maps are. Default: 3. */
  retries?: number;
  /** Without it, the job starts a cluster of its own. */
  master?: string;
  /** Operators see this as the application's name. Default: that of the script. */
  name?: string;
  /** With a `master`, a job that was killed goes on from its finished maps when it is run with the same id. */
  id?: string;
}
