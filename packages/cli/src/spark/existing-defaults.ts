import { fstatSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { parseLines } from 'dot-properties';
import { messageOf, ShoalError } from '#common/errors';

const STDOUT = 1;

/** The `spark-defaults.conf` that the printed lines will join. */
export interface ExistingDefaults {
  /** How a message names the file. */
  readonly name: string;
  readonly values: ReadonlyMap<string, string>;
  /** What must come first, so that the file's last line does not swallow the first new one. */
  readonly lineBreaks: string;
}

/** Takes the named file, else the one that standard output is appended to, else that of Spark's own variables. */
export function findExistingDefaults(named: string | undefined): ExistingDefaults | undefined {
  if (named !== undefined) return readDefaults(named, named);
  const output = fstatSync(STDOUT);
  const appending = output.isFile() && output.size > 0;
  // Linux opens the file anew through this link, so it can be read though it was opened only for writing.
  if (appending && process.platform === 'linux')
    return readDefaults(`/proc/self/fd/${STDOUT}`, 'the file that this is appended to');
  const { SPARK_CONF_DIR, SPARK_HOME } = process.env;
  const folder = SPARK_CONF_DIR?.length ? SPARK_CONF_DIR : SPARK_HOME && join(SPARK_HOME, 'conf');
  const file = folder && join(folder, 'spark-defaults.conf');
  const found = file && statSync(file, { throwIfNoEntry: false });
  if (appending && (!found || found.ino !== output.ino || found.dev !== output.dev)) {
    throw new ShoalError(
      'INVALID_ARGUMENT',
      'name the file that this is appended to with --defaults, so that its entries are kept',
    );
  }
  return found ? readDefaults(file, file) : undefined;
}

/** Whether the lines go to a program, such as `tee -a`, that may append them to a file which is not known here. */
export function isPiped(): boolean {
  return fstatSync(STDOUT).isFIFO();
}

/** As in Spark, the last line for a key counts, its value is trimmed, and neither quotes nor `#` in it are special. */
function readDefaults(file: string, name: string): ExistingDefaults {
  try {
    const text = new TextDecoder().decode(readFileSync(file));
    if (text.includes('\0')) throw new Error('it is not UTF-8 text (save it as UTF-8, not UTF-16)');
    const pairs = parseLines(text.replace(/\r\n?/g, '\n')).filter((line) => Array.isArray(line));
    const values = new Map(pairs.map(([key = '', value = '']) => [key, value.trim()]));
    const unended = /[^\n]$/.test(text) ? '\n' : '';
    const continued = /\\(\r?\n|\r)?$/.test(text) ? '\n' : '';
    return { name, values, lineBreaks: unended + continued };
  } catch (cause) {
    throw new ShoalError('INVALID_CONFIG', `cannot read Spark's settings in ${name}: ${messageOf(cause)}`, {
      cause,
    });
  }
}
