import { constants, createReadStream, createWriteStream, fstatSync } from 'node:fs';
import { access, realpath, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { messageOf, ShoalError } from '#common/errors';
import { explainingFailure } from '#common/runtime/file-error';
import { abortable } from '#common/runtime/waiting';
import type { LineFile } from './line-reader.ts';

const STANDARD_INPUT = ['-', '/dev/stdin', '/dev/fd/0'];
const PSEUDO_FILE_BYTES = 64 * 1024;

/** An input that can be read only once, or only by this process. */
interface StreamInput {
  readonly name: string;
}
export type Input = LineFile | StreamInput;

/** Checks that every input can be read, and reads none. */
export async function checkInputs(names: readonly string[]): Promise<Input[]> {
  const inputs: Input[] = [];
  for (const name of names) inputs.push(await explainingFailure(`read ${name}`, () => checkInput(name)));
  return inputs;
}

async function checkInput(name: string): Promise<Input> {
  const isStandard = STANDARD_INPUT.includes(name);
  const stats = isStandard ? fstatSync(0) : await stat(name);
  if (stats.isDirectory()) throw new ShoalError('INVALID_ARGUMENT', `cannot read ${name}: it is a directory`);
  if (isStandard) return { name };
  await access(name, constants.R_OK);
  // Files in /proc and /sys take no blocks, and their size is made up.
  const isPseudoFile = stats.blocks === 0 && stats.size <= PSEUDO_FILE_BYTES;
  if (!stats.isFile() || isPseudoFile || name.startsWith('/dev/fd/')) return { name };
  return { name, path: await realpath(name), sizeBytes: stats.size };
}

/** Copies streams into `directory`, since sampling and parallel tasks need files that they can seek in. */
export async function spoolInputs(
  inputs: readonly Input[],
  directory: string,
  signal: AbortSignal,
): Promise<LineFile[]> {
  const files: LineFile[] = [];
  for (const input of inputs) {
    const path = join(directory, `input-${files.length}`);
    files.push('path' in input ? input : await abortable(spool(input.name, path, signal), signal));
  }
  return files.filter((file) => file.sizeBytes > 0);
}

async function spool(name: string, path: string, signal: AbortSignal): Promise<LineFile> {
  const source = STANDARD_INPUT.includes(name) ? process.stdin : createReadStream(name);
  // Standard input may be named twice, and is empty the second time.
  if (source.readableEnded) return { name, path, sizeBytes: 0 };
  const target = createWriteStream(path);
  await explainingFailure(`copy ${name} to ${path}`, () => pipeline(source, target, { signal }));
  return { name, path, sizeBytes: target.bytesWritten };
}

/** Gives something of each file that changes when it is written, replaced or removed. */
export function stampsOf(files: readonly LineFile[]): Promise<string[]> {
  const stampOf = ({ path }: LineFile): Promise<string> =>
    stat(path).then(({ size, mtimeMs }) => `${size} ${mtimeMs}`, messageOf);
  return Promise.all(files.map(stampOf));
}
