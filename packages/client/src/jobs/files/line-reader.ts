import { open, type FileHandle } from 'node:fs/promises';
import { ShoalError } from '#common/errors';
import { MAX_RECORD_BYTES, MIB } from '#common/protocol/limits';

export const NEWLINE = 0x0a;

/** A regular file of lines. Bytes past `sizeBytes` are ignored, should it grow. */
export interface LineFile {
  /** What messages call it. */
  readonly name: string;
  readonly path: string;
  readonly sizeBytes: number;
}

/** The lines of a file whose first byte is in `[from, to)`. The last of them may run past `to`. */
export interface Piece {
  readonly file: LineFile;
  readonly from: number;
  readonly to: number;
}

export interface LineLimits {
  readonly blockBytes: number;
  readonly maxLineBytes: number;
}

const LINE_LIMITS: LineLimits = { blockBytes: MIB, maxLineBytes: MAX_RECORD_BYTES };

/**
 * Yields a piece as blocks of whole lines. Every line ends in a newline, even where the file's last does
 * not. A block is overwritten by the next.
 */
export async function* readLineBlocks(piece: Piece, limits = LINE_LIMITS): AsyncGenerator<Buffer, void> {
  const { file, from, to } = piece;
  const handle = await open(file.path, 'r');
  try {
    const block = Buffer.allocUnsafe(Math.min(limits.blockBytes, file.sizeBytes));
    const source: Source = { file, handle, block };
    let position = from === 0 ? 0 : (await findNewline(source, from - 1, to)) + 1;
    while (position < to) {
      const bytes = await readAt(source, block.subarray(0, file.sizeBytes - position), position);
      const lastWanted = to - position > bytes.length ? -1 : bytes.indexOf(NEWLINE, to - position - 1);
      const end = (lastWanted >= 0 ? lastWanted : bytes.lastIndexOf(NEWLINE)) + 1;
      const lines =
        end > 0 ? bytes.subarray(0, end) : await readOneLine(source, position, limits.maxLineBytes);
      position += lines.length;
      yield lines;
    }
  } finally {
    await handle.close();
  }
}

interface Source {
  readonly file: LineFile;
  readonly handle: FileHandle;
  readonly block: Buffer;
}

// Finding the end first means one allocation of the right size, and none for a line that is refused.
async function readOneLine(source: Source, start: number, maxLineBytes: number): Promise<Buffer> {
  const { name, sizeBytes } = source.file;
  const length = (await findNewline(source, start, Math.min(sizeBytes, start + maxLineBytes + 1))) - start;
  if (length > maxLineBytes) {
    throw new ShoalError(
      'LIMIT_EXCEEDED',
      `the line at byte ${start} of ${name} is longer than ${maxLineBytes / 2 ** 20} MiB, the limit of a record`,
    );
  }
  const line = Buffer.allocUnsafe(length + 1);
  await readAt(source, line.subarray(0, length), start);
  line[length] = NEWLINE;
  return line;
}

/** The offset of the first newline in `[from, to)`, or else `to`. */
async function findNewline(source: Source, from: number, to: number): Promise<number> {
  for (let position = from; position < to; position += source.block.length) {
    const bytes = await readAt(source, source.block.subarray(0, to - position), position);
    const index = bytes.indexOf(NEWLINE);
    if (index >= 0) return position + index;
  }
  return to;
}

async function readAt({ file, handle }: Source, target: Buffer, position: number): Promise<Buffer> {
  for (let filled = 0; filled < target.length;) {
    const { bytesRead } = await handle.read(target, filled, target.length - filled, position + filled);
    if (bytesRead === 0) throw new ShoalError('CONFLICT', `${file.name} shrank while it was being read`);
    filled += bytesRead;
  }
  return target;
}
