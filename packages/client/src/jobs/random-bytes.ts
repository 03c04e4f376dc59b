import { createCipheriv } from 'node:crypto';

/** A source of incompressible bytes that the seed fixes: the key stream of AES in counter mode. */
export function seededBytes(seed: number): (length: number) => Buffer {
  const key = Buffer.alloc(16);
  key.writeUInt32LE(seed);
  const cipher = createCipheriv('aes-128-ctr', key, Buffer.alloc(16));
  return (length) => cipher.update(Buffer.alloc(length));
}
