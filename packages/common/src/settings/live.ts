import type { Logger } from 'pino';
import { getOrAdd } from '../collections.ts';
import type { Override, SettingStatus } from '../protocol/messages.ts';
import { DECLARATIONS, type DynamicKey, isDynamic, type Key, KEYS, type Settings } from './keys.ts';
import { levelOf, type LogModule } from './log-rules.ts';
import type { ValueType } from './value-types.ts';

function unitOf(type: ValueType<unknown>): string {
  if (type.expected.startsWith('a duration')) return 'ms, s, min, h or d';
  if (!type.expected.startsWith('a size')) return '';
  return `${type.parse('1') === 2 ** 30 ? 'GiB' : 'bytes'}, or with k, m, g or t`;
}

/** A daemon's settings as they are now, with what admins have changed since its start, and the logs that follow them. */
export class LiveSettings {
  readonly #own: Settings;
  readonly #sources: Partial<Record<Key, string>>;
  readonly #root: Logger;
  readonly #logs = new Map<LogModule, Logger>();
  #changed: Partial<Settings> = {};

  constructor(own: Settings, root: Logger, sources: Partial<Record<Key, string>> = {}) {
    this.#own = own;
    this.#root = root;
    this.#sources = sources;
  }

  get<K extends DynamicKey>(key: K): Settings[K] {
    return this.#changed[key] ?? this.#own[key];
  }

  /** That of a module which no rule matches. */
  get baseLevel(): string {
    return this.#root.level;
  }

  log(module: LogModule): Logger {
    return getOrAdd(this.#logs, module, () => this.#root.child({ module }, { level: this.#levelOf(module) }));
  }

  /** Replaces all earlier overrides. */
  override(overrides: readonly Override[]): void {
    const changed: Record<string, unknown> = {};
    for (const { key, value = '' } of overrides) {
      const parsed = isDynamic(key) ? DECLARATIONS[key].type.parse(value) : undefined;
      if (parsed !== undefined) changed[key] = parsed;
      else this.#root.warn(`this release cannot change rss.${key} to ${JSON.stringify(value)} while it runs`);
    }
    this.#changed = changed;
    for (const [module, log] of this.#logs) log.level = this.#levelOf(module);
  }

  status(key: Key): SettingStatus {
    const value = this.#changed[key] ?? this.#own[key];
    const { type, meaning, fallback, derivedFrom = '' } = DECLARATIONS[key];
    return {
      key: `rss.${key}`,
      value: value === undefined ? '' : type.format(value),
      source: key in this.#changed ? 'live' : (this.#sources[key] ?? 'default'),
      dynamic: isDynamic(key),
      description: meaning,
      unit: unitOf(type),
      defaultValue: fallback ?? derivedFrom,
      expected: type.expected,
    };
  }

  statuses(): SettingStatus[] {
    return KEYS.toSorted().map((key) => this.status(key));
  }

  #levelOf(module: LogModule): string {
    return levelOf(this.get('log.levels'), module) ?? this.baseLevel;
  }
}
