import { existsSync } from 'node:fs';
import { availableParallelism, totalmem } from 'node:os';
import { resolve } from 'node:path';
import { ShoalError } from '../errors.ts';
import { crossCheck } from './cross-checks.ts';
import { parseEntry } from './declaration.ts';
import { derive } from './derive.ts';
import {
  type Entry,
  type Environment,
  environmentEntries,
  fileEntries,
  findConfFile,
  unmigratedFolder,
} from './entries.ts';
import { checkedGroup } from './ha-checks.ts';
import { isNodeEntry } from './ha-group.ts';
import { DECLARATIONS, type Key, KEYS, type ParsedSettings, type Role, type Settings } from './keys.ts';
import { type Choice, masterAddresses } from './master-addresses.ts';
import { Problems } from './problems.ts';
import { recognize } from './recognize.ts';
import { integer } from './value-types.ts';

export interface LoadOptions {
  readonly role: Role;
  /** Read in place of the file in `RSS_CONF_DIR`. */
  readonly confFile?: string | undefined;
  /** The strongest source. Keys may start with `rss.`, `spark.rss.` or neither. */
  readonly overrides?: Readonly<Record<string, string | number | boolean>> | undefined;
  readonly env?: Environment;
}

export interface LoadedSettings {
  readonly settings: Settings;
  /** Where each value came from: `default`, a file's path, `environment`, `--set` or `config`. */
  readonly sources: Readonly<Record<Key, string>>;
  /** The caller logs these. */
  readonly warnings: string[];
}

/** A group cannot be judged while one of these is bad. */
const GROUP_KEYS: readonly Key[] = ['ha.enable', 'ha.service.id', 'ha.etcd.endpoints'];

function parsedDefaults(): ParsedSettings {
  const pairs = KEYS.map((key) => {
    const { type, fallback } = DECLARATIONS[key];
    return [key, fallback === undefined ? undefined : type.parse(fallback)];
  });
  return Object.fromEntries(pairs) as ParsedSettings;
}

/** Settings that depend on no file, variable or disk. Overrides are not checked. */
export function defaultSettings(overrides: Partial<Settings> = {}): Settings {
  return derive(
    { ...parsedDefaults(), ...overrides },
    { home: '.', instance: 1, cores: 1, memoryBytes: 2 ** 32, exists: () => false },
  );
}

/** Merges defaults, the file, the environment and the overrides. Throws `INVALID_CONFIG`, with every reason. */
export function loadSettings(options: LoadOptions): LoadedSettings {
  const problems = new Problems();
  const loaded = examineSettings(options, problems);
  problems.throwIfAny();
  return loaded;
}

/** Works like `loadSettings`, but a bad value is noted and left at its default. Only a file that cannot be read is thrown. */
export function examineSettings(
  { role, confFile, overrides = {}, env = process.env }: LoadOptions,
  problems: Problems,
): LoadedSettings & { readonly refusedKeys: readonly Key[] } {
  const warnings = environmentWarnings(role, env);
  const file = confFile === undefined ? findConfFile(env) : resolve(confFile);
  const unmigrated = file === undefined ? unmigratedFolder(env) : undefined;
  // A daemon would run with defaults, and seem to have read the file.
  if (unmigrated && (role === 'master' || role === 'worker')) problems.add(unmigrated);
  else if (unmigrated) warnings.push(unmigrated);
  const source = role === 'client' ? 'config' : '--set';
  const layers = [
    file === undefined ? [] : fileEntries(file),
    environmentEntries(env),
    Object.entries(overrides).map(([name, value]) => ({ name, text: String(value).trim(), source })),
  ];
  const warn = (message: string): void => void warnings.push(message);
  const { choices, refusedKeys } = choose(layers, role, warn, problems);

  const hasInstance = role === 'worker' || role === 'tool';
  const instance = hasInstance ? (problems.attempt(() => workerInstance(env)) ?? 1) : 1;
  const defaults = parsedDefaults();
  const parsed: ParsedSettings = {
    ...defaults,
    'worker.prometheus.metric.port': defaults['worker.prometheus.metric.port'] + 10 * (instance - 1),
    ...Object.fromEntries([...choices].map(([key, { value }]) => [key, value])),
  };
  const nodeEntries = layers.flat().filter(isNodeEntry);
  const entryOf = (key: Key): Entry | undefined => choices.get(key)?.entry;
  const group = refusedKeys.some((key) => GROUP_KEYS.includes(key))
    ? undefined
    : problems.attempt(() => checkedGroup({ parsed, nodeEntries, entryOf, role, warn }));
  const masters = problems.attempt(() => masterAddresses(parsed, choices, group));
  const own = {
    host: choices.has('master.host') ? parsed['master.host'] : undefined,
    port: choices.has('master.port') ? parsed['master.port'] : undefined,
  };
  const settings = derive(
    { ...parsed, 'master.address': masters, ha: group && { ...group, own } },
    {
      home: env.RSS_HOME ?? '.',
      instance,
      cores: availableParallelism(),
      // Outside a container the limit is 0, absent or enormous, by Node's version.
      memoryBytes: Math.min(totalmem(), process.constrainedMemory() || Infinity),
      // A client has no use for a worker's disks, and one of them may hang.
      exists: role === 'worker' || role === 'tool' ? existsSync : () => false,
    },
  );
  const sources = sourcesOf(choices);
  crossCheck(settings, sources, role, env, (problem) => {
    // The default that stands in for a bad value is no mistake of the user's.
    if (!refusedKeys.some((key) => problem.includes(`rss.${key}`))) problems.add(problem);
  });
  return { settings, sources, warnings, refusedKeys };
}

function choose(
  layers: Entry[][],
  role: Role,
  warn: (message: string) => void,
  problems: Problems,
): { choices: Map<Key, Choice>; refusedKeys: Key[] } {
  const choices = new Map<Key, Choice>();
  const refusedKeys: Key[] = [];
  for (const [strength, entries] of layers.entries()) {
    for (const entry of entries) {
      const key = isNodeEntry(entry) ? undefined : problems.attempt(() => recognize(entry, role, warn));
      if (!key) continue;
      const earlier = choices.get(key);
      const { confidential } = DECLARATIONS[key].type;
      if (confidential && entry.source === '--set') {
        const advice = 'use RSS_TOKEN or rss.auth.token.file';
        problems.add(`--set would show rss.${key} to every user of this host: ${advice}`);
        continue;
      }
      const value = problems.attempt(() => parseEntry(DECLARATIONS[key], entry, key));
      // A value that is refused may hold a password, and is not quoted here.
      if (value !== undefined && earlier?.strength === strength && earlier.entry.text !== entry.text) {
        const change = confidential
          ? 'the later one counts'
          : `"${entry.text}" replaces "${earlier.entry.text}"`;
        warn(`${entry.source}: rss.${key} is set twice; ${change}`);
      }
      if (value === undefined) refusedKeys.push(key);
      else choices.set(key, { entry, value, strength });
    }
  }
  return { choices, refusedKeys };
}

function sourcesOf(choices: Map<Key, Choice>): Record<Key, string> {
  const strongest = (...keys: Key[]): string => {
    const chosen = keys.flatMap((key) => choices.get(key) ?? []);
    return chosen.sort((a, b) => b.strength - a.strength)[0]?.entry.source ?? 'default';
  };
  return {
    ...(Object.fromEntries(KEYS.map((key) => [key, strongest(key)])) as Record<Key, string>),
    'master.address': strongest('master.address', 'ha.master.hosts', 'master.host', 'master.port'),
    'master.host': strongest('master.host', 'master.address'),
    'master.port': strongest('master.port', 'master.address'),
  };
}

export function workerInstance({ WORKER_INSTANCE: text }: Environment): number {
  const type = integer(1, 1000);
  const instance = text ? type.parse(text) : 1;
  if (instance !== undefined) return instance;
  throw new ShoalError(
    'INVALID_CONFIG',
    `WORKER_INSTANCE is "${text}": expected ${type.expected}, such as 2`,
  );
}

function environmentWarnings(role: Role, env: Environment): string[] {
  const warnings: string[] = [];
  for (const daemon of ['MASTER', 'WORKER']) {
    if (env[`RSS_${daemon}_JAVA_OPTS`] && (role === 'tool' || role === daemon.toLowerCase())) {
      warnings.push(
        `RSS_${daemon}_JAVA_OPTS has no effect: Shoal runs on Node, and takes RSS_${daemon}_NODE_OPTS`,
      );
    }
  }
  if (env.RSS_CONF_DIR && !existsSync(env.RSS_CONF_DIR)) {
    warnings.push(`RSS_CONF_DIR is ${env.RSS_CONF_DIR}, which does not exist`);
  }
  return warnings;
}
