import { createSecretKey, hkdfSync, type KeyObject, randomBytes } from 'node:crypto';
import { ShoalError } from '../errors.ts';

const SECRET_BYTES = 32;
/** Anyone who has a token can try guesses at the secret offline. */
const LEAST_CHARACTERS = 32;

export interface SigningKey {
  /** Names the secret, and does not reveal it. */
  readonly id: string;
  readonly key: KeyObject;
}

export function newSecret(): string {
  return randomBytes(SECRET_BYTES).toString('base64url');
}

/** One secret on each line. No message quotes a line. */
export function parseSecrets(text: string, file: string): SigningKey[] {
  const refuse = (problem: string): never => {
    const advice = 'make one with "shoal secret"';
    throw new ShoalError('INVALID_CONFIG', `${file} (rss.auth.secret.file) ${problem}: ${advice}`);
  };
  const keys = text.split(/\r\n?|\n/).flatMap((line, index) => {
    const secret = line
      .replace(/(^|\s)#.*/, '')
      .trim()
      .replace(/^(["'])(.*)\1$/, '$2');
    if (line.trim() === '' || line.trim().startsWith('#')) return [];
    if (!/^[!-~]*$/.test(secret)) refuse(`has more than one ASCII word on line ${index + 1}`);
    if (secret.length < LEAST_CHARACTERS)
      refuse(`has a secret of fewer than ${LEAST_CHARACTERS} characters on line ${index + 1}`);
    return { id: derive(secret, 'id', 6).toString('hex'), key: createSecretKey(derive(secret, 'key', 32)) };
  });
  return keys.length > 0 ? keys : refuse('holds no secret');
}

function derive(secret: string, purpose: string, bytes: number): Buffer {
  return Buffer.from(hkdfSync('sha256', secret, '', `shoal signing ${purpose}`, bytes));
}
