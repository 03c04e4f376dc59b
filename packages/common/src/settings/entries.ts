import { existsSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { parseLines } from 'dot-properties';
import { FAILSAFE_SCHEMA, loadAll } from 'js-yaml';
import { messageOf, ShoalError } from '../errors.ts';

export type Environment = Readonly<Record<string, string | undefined>>;

/** One key and value, as someone wrote them. */
export interface Entry {
  readonly name: string;
  readonly text: string;
  /** A file's path, `environment`, `--set` or `config`. */
  readonly source: string;
}

/** Variables that are read as themselves, by the scripts or the daemons, and name no key. */
const PLAIN_VARIABLES =
  /^RSS_(HOME|(CONF|PID|LOG)_DIR|(MASTER|WORKER)_(MEMORY|NODE_OPTS|JAVA_OPTS)|WORKER_OFFHEAP_MEMORY|SSH_OPTS|SLEEP|NO_DAEMONIZE)$/;
/** What Kubernetes adds for a Service named `rss-master` or the like, besides `tcp://` values. */
const SERVICE_VARIABLES = /_SERVICE_(HOST|PORT(_\w+)?)$|_PORT_\d+_(TCP|UDP)/;

export function confDirectory(env: Environment): string | undefined {
  if (env.RSS_CONF_DIR) return resolve(env.RSS_CONF_DIR);
  return env.RSS_HOME ? resolve(env.RSS_HOME, 'conf') : undefined;
}

export function findConfFile(env: Environment): string | undefined {
  const directory = confDirectory(env);
  if (directory === undefined) return undefined;
  const names = ['rss-defaults.conf', 'rss.yaml', 'rss.yml'];
  const found = names.map((name) => join(directory, name)).filter((file) => existsSync(file));
  if (found.length > 1) {
    throw new ShoalError(
      'INVALID_CONFIG',
      `${found.join(' and ')} both exist: keep one, or choose with --conf`,
    );
  }
  return found[0];
}

/** For a folder with no settings of Shoal's: what to run, if it has Celeborn's. */
export function unmigratedFolder(env: Environment): string | undefined {
  const directory = confDirectory(env);
  if (directory === undefined) return undefined;
  const has = (name: string): boolean => existsSync(join(directory, name));
  const names = ['celeborn-defaults.conf', ...(has('rss-env.sh') ? [] : ['celeborn-env.sh'])].filter(has);
  if (names.length === 0) return undefined;
  return (
    `${directory} has Apache Celeborn's ${names.join(' and ')}, which Shoal does not read: ` +
    `run "shoal migrate --from ${directory} --to DIR", and set RSS_CONF_DIR to DIR`
  );
}

/** Reads YAML or Java properties, by the file's extension. */
export function fileEntries(file: string): Entry[] {
  try {
    // Text copied from a web page brings no-break spaces, which look like any other.
    const content = new TextDecoder().decode(readFileSync(file)).replaceAll('\u00A0', ' ');
    if (content.includes('\0')) throw new Error('it is not UTF-8 text (save it as UTF-8, not UTF-16)');
    const pairs = /\.ya?ml$/i.test(file) ? yamlPairs(content) : propertyPairs(content);
    const garbled = pairs.find(([, text]) => text.includes('\uFFFD'));
    if (garbled) throw new Error(`the value of ${garbled[0]} is not UTF-8 (save the file as UTF-8)`);
    return pairs.map(([name, text]) => ({ name, text: text.trim(), source: file }));
  } catch (cause) {
    // A YAML error goes on to quote the file over several lines.
    const [reason] = messageOf(cause).split('\n');
    throw new ShoalError('INVALID_CONFIG', `cannot read the settings in ${file}: ${reason}`, { cause });
  }
}

type Pair = [name: string, text: string];

function propertyPairs(content: string): Pair[] {
  const lines = parseLines(content).filter((line) => Array.isArray(line));
  const settings = lines.filter(([name = '']) => !/^(;|\/\/)/.test(name));
  return settings.map(([name = '', value = '']) => {
    const quoted = /^(["'])((?:(?!\1\s*,).)*?)\1\s*(#.*)?$/.exec(value);
    return [name.replace(/^(["'])(.*)\1$/, '$2'), quoted?.[2] ?? value.replace(/(^|\s)#.*/, '')];
  });
}

function yamlPairs(content: string): Pair[] {
  // The failsafe schema leaves every scalar as text, so that both formats share one parser per type.
  return loadAll(content, { schema: FAILSAFE_SCHEMA }).flatMap((document) => {
    if (!document) return [];
    if (typeof document !== 'object' || Array.isArray(document))
      throw new Error('expected "key: value" lines');
    return flatten(document, '');
  });
}

function flatten(mapping: object, prefix: string): Pair[] {
  return Object.entries(mapping).flatMap(([key, value]: [string, unknown]): Pair[] => {
    const name = prefix + key;
    // YAML's null would otherwise be the home folder, or a folder named so.
    if (typeof value === 'string') return [[name, /^(~|null)$/.test(value) ? '' : value]];
    if (typeof value !== 'object' || value === null) return [[name, '']];
    if (!Array.isArray(value)) return flatten(value, `${name}.`);
    if (value.some((item) => typeof item !== 'string'))
      throw new Error(`${name} must be a list of plain values`);
    return [[name, value.join(',')]];
  });
}

export function environmentEntries(env: Environment): Entry[] {
  return Object.entries(env)
    .map(([name, text = '']) => ({ name, text: text.trim(), source: 'environment' }))
    .filter(({ name, text }) => name.startsWith('RSS_') && text !== '' && !text.startsWith('tcp://'))
    .filter(({ name }) => !PLAIN_VARIABLES.test(name) && !SERVICE_VARIABLES.test(name));
}
