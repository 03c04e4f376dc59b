import { closest } from 'fastest-levenshtein';
import { celebornHint, isCelebornKey } from '../celeborn/translate.ts';
import { ShoalError } from '../errors.ts';
import type { Entry } from './entries.ts';
import { isNodeEntry } from './ha-group.ts';
import { type Key, KEYS, KEYS_WITHOUT_EFFECT, type Role } from './keys.ts';

/** One spelling for `rss.a.bEnabled`, `spark.rss.a.bEnable` and `RSS_A_B_ENABLED`. */
function fold(name: string): string {
  return name
    .toLowerCase()
    .replace(/^(spark\.)?rss[._]/, '')
    .replace(/[._]/g, '')
    .replace(/enabled$/, 'enable');
}

const KNOWN = new Map(KEYS.map((key) => [fold(key), key]));
const WITHOUT_EFFECT = new Map([...KEYS_WITHOUT_EFFECT].map(([key, reason]) => [fold(key), reason]));
const ENGINE_KEYS: readonly Key[] = ['remove.shuffle.delay', 'data.io.threads'];

export function knownKey(name: string): Key | undefined {
  return KNOWN.get(fold(name));
}

/** A key that is accepted with a warning counts too. */
export function isSettingName(name: string): boolean {
  return KNOWN.has(fold(name)) || WITHOUT_EFFECT.has(fold(name)) || isNodeEntry({ name });
}

/** What to write in place of a name that is no setting: by meaning for Celeborn's, and otherwise by spelling. */
export function hintFor(name: string): string {
  if (isCelebornKey(name)) return celebornHint(name);
  return `the nearest is rss.${KNOWN.get(closest(fold(name).replace(/^ssl/, 'tls'), [...KNOWN.keys()]))}`;
}

/** The key that an entry sets. An entry that sets none is refused or explained, unless it is another program's. */
export function recognize(entry: Entry, role: Role, warn: (message: string) => void): Key | undefined {
  const { name, source } = entry;
  const folded = fold(name);
  const key = name === 'RSS_TOKEN' ? 'auth.token' : KNOWN.get(folded);
  if (key) {
    if (role === 'client' && ENGINE_KEYS.includes(key)) {
      warn(`${source}: ${name} has no effect in the SDK: it is for engine plugins`);
    }
    return key;
  }

  if (/^(export|--conf|--set)$/.test(name) && /^["']?(spark\.)?rss[._]/i.test(entry.text)) {
    const [setting] = entry.text.split(/[=\s]/);
    throw new ShoalError(
      'INVALID_CONFIG',
      `${source}: "${name}" stands before ${setting}, and is no part of a settings file: remove it`,
    );
  }
  if (isCelebornKey(name)) {
    const message = `${source}: ${name} is meant for Apache Celeborn; ${hintFor(name)}. "shoal migrate" converts whole files`;
    if (role === 'master' || role === 'worker') throw new ShoalError('INVALID_CONFIG', message);
    warn(message);
  } else if (WITHOUT_EFFECT.has(folded)) {
    warn(`${source}: ${name} has no effect: ${WITHOUT_EFFECT.get(folded)}`);
  } else if (!/^spark\.(?!rss\.)/.test(name)) {
    const message = `${source}: unknown setting ${name}; ${hintFor(name)}`;
    // To run without it might leave open what was meant to be closed.
    if (/^(auth|tls|ssl)/.test(folded)) throw new ShoalError('INVALID_CONFIG', message);
    warn(message);
  }
  return undefined;
}
