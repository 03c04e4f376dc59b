import { ShoalError } from '../errors.ts';
import { DECLARATIONS, type Settings } from '../settings/keys.ts';
import { readText } from './reloading.ts';

/** The user's token, from its setting or its file. */
export function tokenOf(settings: Settings): string | undefined {
  const file = settings['auth.token.file'];
  if (settings['auth.token'] !== undefined || file === undefined) return settings['auth.token'];
  const token = readText(file, 'auth.token.file').trim();
  const { type } = DECLARATIONS['auth.token'];
  if (type.parse(token) !== undefined) return token;
  throw new ShoalError(
    'INVALID_CONFIG',
    `${file} (rss.auth.token.file) must hold ${type.expected}, and no more`,
  );
}
