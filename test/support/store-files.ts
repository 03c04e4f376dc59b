// A worker's files, as an operator or a failing disk sees them.
import { closeSync, openSync, readdirSync, readSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { hasCode } from '#common/errors';

export function shufflesFolder(directory: string): string {
  return join(directory, 'shoal-worker', 'shuffles');
}

/** A running worker may remove a folder at any moment. */
function list(folder: string): string[] {
  try {
    return readdirSync(folder).sort();
  } catch (error) {
    if (hasCode(error, 'ENOENT', 'ENOTDIR')) return [];
    throw error;
  }
}

/** The paths of one shuffle's segments in a base directory, or of all. */
export function segmentsIn(directory: string, shuffle?: string): string[] {
  const parent = shufflesFolder(directory);
  return (shuffle === undefined ? list(parent) : [shuffle]).flatMap((id) =>
    list(join(parent, id))
      .filter((name) => name.endsWith('.segment'))
      .map((name) => join(parent, id, name)),
  );
}

/** Inverts one byte in place. */
export function flipByte(path: string, position: number): void {
  const file = openSync(path, 'r+');
  try {
    const byte = Buffer.alloc(1);
    if (readSync(file, byte, 0, 1, position) !== 1) throw new Error(`${path} has no byte ${position}`);
    writeSync(file, Buffer.of(~byte[0]!), 0, 1, position);
  } finally {
    closeSync(file);
  }
}
