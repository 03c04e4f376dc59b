// The lines of a file as text. They end at LF, CRLF or CR, and a byte order mark is no part of the first.
import { isUtf8 } from 'node:buffer';
import { ShoalError } from '#common/errors';
import { explainingFailure } from '#common/runtime/file-error';
import { type LineFile, type Piece, readLineBlocks } from './line-reader.ts';

const LINE_END = /\r\n|\n|\r/;

export interface TextBlock {
  readonly lines: string[];
  /** The first of the lines is the first of its file. */
  readonly startsFile: boolean;
  /** Gives the number in its file of one of the lines. It reads the file up to there, so it is for messages. */
  numberOf(index: number): Promise<number>;
}

export async function* readTextBlocks(piece: Piece): AsyncGenerator<TextBlock, void> {
  const { file, from } = piece;
  const blocks = readLineBlocks(piece);
  try {
    for (let count = 0; ;) {
      const { value: bytes } = await explainingFailure(`read ${file.name}`, () => blocks.next());
      if (!bytes) return;
      const before = count;
      const numberOf = async (index: number): Promise<number> =>
        (await countLines({ file, from: 0, to: from })) + before + index + 1;
      if (!isText(bytes)) {
        const index = linesOf(bytes.toString('latin1')).findIndex(
          (line) => !isText(Buffer.from(line, 'latin1')),
        );
        throw notText(file, await numberOf(index), bytes);
      }
      const startsFile = from === 0 && count === 0;
      const lines = linesOf(bytes.toString());
      if (startsFile) lines[0] = lines[0]!.replace(/^\uFEFF/, '');
      count += lines.length;
      yield { lines, startsFile, numberOf };
    }
  } finally {
    await blocks.return();
  }
}

export async function readFirstLine(file: LineFile): Promise<string | undefined> {
  for await (const { lines } of readTextBlocks({ file, from: 0, to: 1 })) return lines[0];
  return undefined;
}

/** NUL is valid UTF-8, but in a file it marks UTF-16 or binary data. */
function isText(bytes: Buffer): boolean {
  return isUtf8(bytes) && !bytes.includes(0);
}

function linesOf(block: string): string[] {
  const lines = block.split(block.includes('\r') ? LINE_END : '\n');
  lines.pop();
  return lines;
}

async function countLines(piece: Piece): Promise<number> {
  let count = 0;
  for await (const block of readLineBlocks(piece)) count += linesOf(block.toString('latin1')).length;
  return count;
}

function notText({ name }: LineFile, line: number, block: Buffer): ShoalError {
  const isGzip = name.endsWith('.gz') || (line === 1 && block[0] === 0x1f && block[1] === 0x8b);
  const advice = isGzip ? 'it is compressed, so pipe it through zcat' : 'convert the file, as with iconv';
  return new ShoalError('INVALID_ARGUMENT', `line ${line} of ${name} is not UTF-8 text: ${advice}`);
}
