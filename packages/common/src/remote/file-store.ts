import type { Dir } from 'node:fs';
import { type FileHandle, mkdir, open, opendir, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { getSystemErrorMap } from 'node:util';
import { hasCode, messageOf } from '../errors.ts';
import type { Interval } from '../protocol/messages.ts';
import { abortable, type Deferred, deferred, ignore } from '../runtime/waiting.ts';
import { Draft, draftedName, removeFile, syncFolder } from './draft.ts';
import { MountGate } from './mount-gate.ts';
import type { Download, ObjectStore, Suffix, UnfinishedUpload, Upload } from './object-store.ts';
import { checkedFolder, checkedKey, GIVEN_UP, intervalOf, isName, StoreFault } from './requests.ts';
import { formatStoreAddress } from './store-address.ts';

const PAGE_NAMES = 1000;
const PIECE_BYTES = 2 ** 20;

/** A store in a folder that every daemon has mounted. */
export class FileStore implements ObjectStore {
  readonly name: string;
  readonly #root: string;
  readonly #gate: MountGate;
  readonly #drafts = new Set<Draft>();
  readonly #discards = new WeakMap<Draft, Promise<void>>();

  constructor(root: string, callsInFlight: number) {
    this.name = formatStoreAddress({ scheme: 'file', root });
    this.#root = root;
    this.#gate = new MountGate(callsInFlight);
  }

  async makeFolder(folder: string, signal: AbortSignal): Promise<void> {
    const names = checkedFolder(folder).split('/');
    await this.#run(`make the folder ${folder}`, signal, async () => {
      let parent = this.#root;
      for (const name of names) {
        await mkdir(join(parent, name), 0o700).catch((error: unknown) => {
          if (!hasCode(error, 'EEXIST')) throw error;
        });
        await syncFolder(parent);
        parent = join(parent, name);
      }
    });
  }

  async put(key: string, bytes: Uint8Array, signal: AbortSignal): Promise<void> {
    const draft = new Draft(this.#pathOf(key));
    await this.#write(key, draft, signal, async () => {
      await draft.create();
      await draft.append(bytes);
      await draft.publish(signal);
    });
  }

  async beginUpload(key: string, signal: AbortSignal): Promise<Upload> {
    const draft = new Draft(this.#pathOf(key));
    await this.#write(key, draft, signal, () => draft.create());
    this.#drafts.add(draft);
    const turns: Deferred<void>[] = [];
    const turnOf = (part: number): Deferred<void> => (turns[part] ??= deferred());
    const failed = deferred<never>();
    let [sent, written] = [0, 0];
    turnOf(0).resolve();
    return {
      send: async (part, bytes, signal) => {
        sent++;
        try {
          await this.#explained(`write ${key}`, signal, () =>
            abortable(Promise.race([failed.promise, turnOf(part).promise]), signal),
          );
          await this.#write(key, draft, signal, async () => {
            if (part !== written) throw new StoreFault(`part ${part} was sent twice`);
            await draft.append(bytes);
          });
        } catch (error) {
          failed.reject(new StoreFault('another part of it failed'));
          throw error;
        }
        turnOf(++written).resolve();
      },
      complete: async (signal) => {
        await this.#write(key, draft, signal, async () => {
          if (written !== sent) throw new StoreFault('a part of it is missing');
          await draft.publish(signal);
        });
        this.#drafts.delete(draft);
      },
      abort: (signal) => {
        failed.reject(new StoreFault('the upload was aborted'));
        return this.#explained(`abort the upload of ${key}`, signal, () =>
          abortable(this.#discard(draft), signal),
        );
      },
    };
  }

  async get(key: string, range: Interval | Suffix, signal: AbortSignal): Promise<Download> {
    const path = this.#pathOf(key);
    return this.#run(`read ${key}`, signal, async () => {
      const { size } = await ofObject(path, stat(path));
      return { objectBytes: size, body: this.#read(key, intervalOf(range, size), signal) };
    });
  }

  async *list(folder: string, signal: AbortSignal): AsyncIterable<readonly string[]> {
    for await (const names of this.#fileNames(folder, signal))
      yield names.filter(isName).map((name) => `${folder}/${name}`);
  }

  async *listUnfinished(folder: string, signal: AbortSignal): AsyncIterable<readonly UnfinishedUpload[]> {
    for await (const names of this.#fileNames(folder, signal)) {
      yield names.flatMap((fileName) => {
        const name = draftedName(fileName);
        if (name === undefined) return [];
        const key = `${folder}/${name}`;
        const abort = async (signal: AbortSignal): Promise<void> => {
          await this.#run(`abort the upload of ${key}`, signal, () =>
            removeFile(join(this.#root, folder, fileName)),
          );
        };
        return { key, abort };
      });
    }
  }

  async remove(keys: readonly string[], signal: AbortSignal): Promise<void> {
    for (const key of keys.map(checkedKey)) {
      const path = this.#pathOf(key);
      await this.#run(`remove ${key}`, signal, async () => {
        // Without its folder, the object may well be there when the file system is mounted again.
        if (!(await removeFile(path))) await stat(dirname(path));
      });
    }
  }

  close(): void {
    for (const draft of this.#drafts) void this.#discard(draft);
  }

  #pathOf(key: string): string {
    return join(this.#root, checkedKey(key));
  }

  /** Each draft that was begun queues once, so that the queue of a hung mount stays bounded. */
  async #discard(draft: Draft): Promise<void> {
    this.#drafts.delete(draft);
    if (draft.isBegun && !this.#discards.has(draft))
      this.#discards.set(
        draft,
        this.#gate.release(() => draft.discard()),
      );
    await this.#discards.get(draft);
  }

  /** A draft cannot be mended, so any failure is its end. */
  async #write(key: string, draft: Draft, signal: AbortSignal, step: () => Promise<void>): Promise<void> {
    try {
      await this.#run(`write ${key}`, signal, step);
    } catch (error) {
      await abortable(this.#discard(draft), signal).catch(ignore);
      throw error;
    }
  }

  /** The file is opened only once the body is read, so that a download which is dropped holds nothing. */
  async *#read(key: string, { from, to }: Interval, signal: AbortSignal): AsyncIterable<Uint8Array> {
    const path = this.#pathOf(key);
    const piece = Buffer.allocUnsafeSlow(Math.min(PIECE_BYTES, to - from));
    let opening: Promise<FileHandle> | undefined;
    try {
      for (let position = from; position < to;) {
        const length = await this.#run(`read ${key}`, signal, async () => {
          const file = await (opening ??= ofObject(path, open(path, 'r')));
          const { bytesRead } = await file.read(piece, 0, Math.min(piece.length, to - position), position);
          if (bytesRead === 0) throw new StoreFault(`it ends after ${position} bytes`);
          return bytesRead;
        });
        position += length;
        yield piece.subarray(0, length);
      }
    } finally {
      if (opening) void this.#gate.release(async () => (await opening)?.close());
    }
  }

  async *#fileNames(folder: string, signal: AbortSignal): AsyncIterable<string[]> {
    const path = join(this.#root, checkedFolder(folder));
    let opening: Promise<Dir> | undefined;
    const nextPage = async (): Promise<string[]> => {
      const entries = await (opening ??= opendir(path, { bufferSize: PAGE_NAMES }));
      const names: string[] = [];
      while (names.length < PAGE_NAMES) {
        const entry = await entries.read();
        if (!entry) break;
        if (entry.isFile()) names.push(entry.name);
      }
      return names;
    };
    try {
      for (let isFull = true; isFull;) {
        const names = await this.#run(`list ${folder}`, signal, nextPage);
        isFull = names.length === PAGE_NAMES;
        yield names;
      }
    } finally {
      if (opening) void this.#gate.release(async () => (await opening)?.close());
    }
  }

  #run<T>(what: string, signal: AbortSignal, step: () => Promise<T>): Promise<T> {
    const diagnosed = (): Promise<T> =>
      step().catch(async (error: unknown) => {
        throw await diagnose(error, this.#root);
      });
    return this.#explained(what, signal, () => this.#gate.run(diagnosed, signal));
  }

  async #explained<T>(what: string, signal: AbortSignal, action: () => Promise<T>): Promise<T> {
    try {
      return await action();
    } catch (error) {
      throw (error instanceof StoreFault ? error : signal.aborted ? GIVEN_UP : faultOf(error)).toError(
        this.name,
        what,
      );
    }
  }
}

/** A file counts as absent only where its folder is, which shows that the file system is mounted. */
async function ofObject<T>(path: string, call: Promise<T>): Promise<T> {
  try {
    return await call;
  } catch (error) {
    if (!hasCode(error, 'ENOENT')) throw error;
    await stat(dirname(path));
    throw new StoreFault('there is no such object', 'NOT_FOUND');
  }
}

async function diagnose(error: unknown, root: string): Promise<unknown> {
  if (!hasCode(error, 'ENOENT', 'ENOTDIR')) return error;
  const hasRoot = await stat(root).then(
    (found) => found.isDirectory(),
    (error: unknown) => !hasCode(error, 'ENOENT', 'ENOTDIR'),
  );
  return hasRoot
    ? new StoreFault(`its folder or draft is gone: check that the shared file system is mounted at ${root}`)
    : new StoreFault(
        `there is no folder ${root}: mount the shared file system, and make the folder`,
        'INVALID_CONFIG',
      );
}

function faultOf(error: unknown): StoreFault {
  const errno = error instanceof Error && 'errno' in error ? Number(error.errno) : 0;
  const reason = getSystemErrorMap().get(errno)?.[1] ?? messageOf(error);
  if (!hasCode(error, 'EACCES', 'EPERM')) return new StoreFault(reason);
  return new StoreFault(
    `${reason}: every master and worker must run as one user, who may write there`,
    'INVALID_CONFIG',
  );
}
