import { ShoalError } from '#common/errors';
import { readText } from '#common/security/reloading';
import type { Key, Settings } from '#common/settings/keys';

/** Reads a file now, so that a mistake stops the start, and again at each use, since such files are rotated. */
export function settingFile(settings: Settings, key: Key & `${string}.file`): () => string | undefined {
  const file = settings[key];
  const read = (): string | undefined => {
    const text = file && readText(file, key).trim();
    if (text === '') throw new ShoalError('INVALID_CONFIG', `${file} (rss.${key}) is empty`);
    if (key.endsWith('.ca.file') && text?.includes('-----BEGIN CERTIFICATE-----') === false)
      throw new ShoalError('INVALID_CONFIG', `${file} (rss.${key}) holds no PEM certificate`);
    return text;
  };
  read();
  return read;
}
