import { readFileSync } from 'node:fs';
import { messageOf, ShoalError } from '../errors.ts';

const LOOK_EVERY_MS = 1000;

/** Hears of files that changed while they were in use. */
export interface ReloadLog {
  info(message: string): void;
  warn(message: string): void;
}

/** `key` is the setting that names the file. */
export function readText(file: string, key: string): string {
  try {
    const text = new TextDecoder().decode(readFileSync(file));
    if (text.includes('\0')) throw new Error(`${file} is not UTF-8 text`);
    return text;
  } catch (cause) {
    throw new ShoalError('INVALID_CONFIG', `cannot read rss.${key}: ${messageOf(cause)}`, { cause });
  }
}

/**
 * A value made from files, and made again when they change. At first a bad file is an error. Later it may be half
 * written, so the last good value stays.
 */
export function reloading<Texts, Value>(
  source: { readonly name: string; read(): Texts; make(texts: Texts): Value },
  log: ReloadLog | undefined,
): () => Value {
  const first = source.read();
  let value = source.make(first);
  let madeFrom = JSON.stringify(first);
  let lookedAt = performance.now();
  let complaint = '';
  return () => {
    if (performance.now() - lookedAt < LOOK_EVERY_MS) return value;
    lookedAt = performance.now();
    try {
      const texts = source.read();
      if (JSON.stringify(texts) !== madeFrom) {
        value = source.make(texts);
        madeFrom = JSON.stringify(texts);
        log?.info(`reloaded ${source.name}`);
      }
      complaint = '';
    } catch (error) {
      if (messageOf(error) !== complaint) log?.warn(`${messageOf(error)}; keeping ${source.name} as before`);
      complaint = messageOf(error);
    }
    return value;
  };
}
