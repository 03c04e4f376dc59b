import type { Level } from 'pino';
import { listOf, type ValueType } from './value-types.ts';

export const LOG_LEVELS = ['debug', 'info', 'warn', 'error'] as const satisfies Level[];

const LOG_MODULES = [
  'master.applications',
  'master.calls',
  'master.ha',
  'master.healing',
  'master.placement',
  'master.settings',
  'master.shuffles',
  'master.tier',
  'master.workers',
  'worker.control',
  'worker.server',
  'worker.storage.files',
  'worker.storage.flush',
  'worker.storage.health',
] as const;

export type LogModule = (typeof LOG_MODULES)[number];

export interface LogRule {
  readonly pattern: string;
  readonly level: (typeof LOG_LEVELS)[number];
}

/** A pattern names a module or a family of them, with or without `.*` after it. `*` is all. */
function matches(pattern: string, module: LogModule): boolean {
  return pattern === '*' || `${module}.`.startsWith(`${pattern.replace(/\.\*$/, '')}.`);
}

export function levelOf(rules: readonly LogRule[] | undefined, module: LogModule): string | undefined {
  return rules?.findLast(({ pattern }) => matches(pattern, module))?.level;
}

/** Each module's level under the rules in a setting's text. It is null where the daemon's `--log-level` holds. */
export function describeLevels(levels: string): { levels: string; modules: Record<string, string | null> } {
  const rules = logRules.parse(levels);
  return {
    levels,
    modules: Object.fromEntries(LOG_MODULES.map((one) => [one, levelOf(rules, one) ?? null])),
  };
}

const rule: ValueType<LogRule> = {
  expected: 'PATTERN=LEVEL',
  example: 'worker.storage.*=debug',
  parse(text) {
    const [, pattern = '*', name] = /^(?:([a-z.*]+)\s*=\s*)?([a-z]+)$/.exec(text.toLowerCase()) ?? [];
    const level = LOG_LEVELS.find((one) => one === name);
    return level && LOG_MODULES.some((module) => matches(pattern, module)) ? { pattern, level } : undefined;
  },
  format: ({ pattern, level }) => `${pattern}=${level}`,
};

export const logRules = listOf(
  rule,
  `PATTERN=LEVEL with commas between several, where a pattern matches a module that "shoal log-level" lists and a level is one of ${LOG_LEVELS.join(', ')}`,
  rule.example,
);
