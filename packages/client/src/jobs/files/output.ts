import { randomBytes } from 'node:crypto';
import { constants, createReadStream, createWriteStream, type Stats } from 'node:fs';
import { access, link, open, readlink, realpath, rename, stat, writeFile } from 'node:fs/promises';
import { basename, dirname, isAbsolute, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { hasCode, ShoalError } from '#common/errors';
import { explainingFailure } from '#common/runtime/file-error';
import { removeLater } from '#common/runtime/temporary-path';
import { abortable } from '#common/runtime/waiting';

const STANDARD_OUTPUT = ['-', '/dev/stdout', '/dev/fd/1', '/proc/self/fd/1'];
const DESCRIPTOR_PATH = /^\/dev\/(fd\/\d+|stderr)$|^\/proc\/self\/fd\/\d+$/;

/** Tasks write a staging file, and OUT is untouched until `publish`. Disposal removes the staging file. */
export interface Output extends Disposable {
  readonly stagingPath: string;
  publish(signal: AbortSignal): Promise<void>;
}

export interface OutputOptions {
  /** The name of the job goes into that of the staging file. */
  readonly job: string;
  readonly scratch: string;
  readonly overwrite: boolean;
}

/** Fails now, before any work, if `name` cannot be written. */
export async function prepareOutput(name: string, options: OutputOptions): Promise<Output> {
  const { scratch, overwrite } = options;
  if (name === '') throw new ShoalError('INVALID_ARGUMENT', 'the name of the output file is empty');
  return explainingFailure(`write ${name}`, async () => {
    if (STANDARD_OUTPUT.includes(name)) return streamOutput(name, scratch);
    const existing = await unlessMissing(stat(name));
    if (existing?.isDirectory() || name.endsWith('/')) {
      throw new ShoalError('INVALID_ARGUMENT', `cannot write ${name}: it is a directory`);
    }
    if (!existing) return fileOutput(name, undefined, options);
    await access(name, constants.W_OK);
    const replaceable = existing.isFile() && !DESCRIPTOR_PATH.test(name);
    if (replaceable && !overwrite) throw alreadyExists(name);
    return replaceable ? fileOutput(name, existing, options) : streamOutput(name, scratch);
  });
}

/** A regular file is replaced by a rename, so it holds either all the old bytes or all the new. */
async function fileOutput(
  name: string,
  existing: Stats | undefined,
  { job, overwrite }: OutputOptions,
): Promise<Output> {
  const target = await followLinks(name);
  const directory = dirname(target);
  const stagingPath = join(directory, `.shoal-${job}-${randomBytes(6).toString('hex')}`);
  await explainingFailure(`write ${name}, which needs a new file in ${directory}`, () =>
    writeFile(stagingPath, '', { flag: 'wx', mode: existing ? 0o600 : 0o666 }),
  );
  const publish = (signal: AbortSignal): Promise<void> =>
    explainingFailure(`replace ${name}`, async () => {
      await finishFile(stagingPath, existing);
      signal.throwIfAborted();
      if (overwrite) await rename(stagingPath, target);
      else if (!(await moveUnlessTaken(stagingPath, target))) throw alreadyExists(name);
    });
  return { ...removeLater(stagingPath), stagingPath, publish };
}

function alreadyExists(name: string): ShoalError {
  return new ShoalError('CONFLICT', `${name} exists already: remove it, or give the job overwrite: true`);
}

/** The target may have appeared while the job ran. A link fails then, where a rename would replace it. */
async function moveUnlessTaken(path: string, target: string): Promise<boolean> {
  try {
    await link(path, target);
  } catch {
    // Some file systems have no links, and any other trouble stops the rename too.
    if (await unlessMissing(stat(target))) return false;
    await rename(path, target);
  }
  return true;
}

async function finishFile(path: string, replaced: Stats | undefined): Promise<void> {
  const file = await open(path, 'r+');
  try {
    if (replaced) {
      // Only root may give a file away, but a member of its group may keep the group.
      for (const uid of [-1, replaced.uid]) {
        await file.chown(uid, replaced.gid).catch((error: unknown) => {
          if (!hasCode(error, 'EPERM', 'EINVAL', 'ENOTSUP')) throw error;
        });
      }
      await file.chmod(replaced.mode & 0o777);
    }
    // OUT may be the only copy of an input, and a crash must not leave it empty.
    await file.sync();
  } finally {
    await file.close();
  }
}

/** A pipe or a device cannot be replaced or seeked in, so it is sent the finished result. */
async function streamOutput(name: string, scratch: string): Promise<Output> {
  const stagingPath = join(scratch, 'output');
  await writeFile(stagingPath, '');
  const copy = async (signal: AbortSignal): Promise<void> => {
    signal.throwIfAborted();
    const isStandard = STANDARD_OUTPUT.includes(name);
    const source = createReadStream(stagingPath, { highWaterMark: 2 ** 20 });
    const target = isStandard ? process.stdout : createWriteStream(name);
    await pipeline(source, target, { signal, end: !isStandard }).catch((error: unknown) => {
      // A reader such as `head` has what it wanted.
      if (!hasCode(error, 'EPIPE')) throw error;
    });
  };
  const publish = (signal: AbortSignal): Promise<void> =>
    explainingFailure(`write ${name}`, () => abortable(copy(signal), signal));
  return { ...removeLater(stagingPath), stagingPath, publish };
}

/** Works like `realpath`, but the last link may dangle. The caller's `stat` has ruled out a loop. */
async function followLinks(name: string): Promise<string> {
  const resolved = await unlessMissing(realpath(name));
  if (resolved !== undefined) return resolved;
  const directory = await realpath(dirname(name));
  const linked = await unlessMissing(readlink(name));
  if (linked === undefined) return join(directory, basename(name));
  return followLinks(isAbsolute(linked) ? linked : `${directory}/${linked}`);
}

async function unlessMissing<T>(lookup: Promise<T>): Promise<T | undefined> {
  try {
    return await lookup;
  } catch (error) {
    if (hasCode(error, 'ENOENT')) return undefined;
    throw error;
  }
}
