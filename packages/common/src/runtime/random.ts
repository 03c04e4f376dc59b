import { randomBytes } from 'node:crypto';

export interface Random {
  /** Gives this many random bytes, in hexadecimal. */
  hex(bytes: number): string;
  /** Gives a number from 0 up to, but not including, 1. */
  fraction(): number;
}

export const systemRandom: Random = {
  hex: (bytes) => randomBytes(bytes).toString('hex'),
  fraction: () => Math.random(),
};
