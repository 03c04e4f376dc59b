import { ShoalError } from '#common/errors';
import type { ObjectStore, UnfinishedUpload } from '#common/remote/object-store';
import { abortable } from '#common/runtime/waiting';
import type { Process } from './world.ts';

/** Short pages make every listing a paged one. */
const PAGE_KEYS = 3;

/** An object store's contents. They outlive processes, and can be made to misbehave. */
export class Bucket {
  readonly objects = new Map<string, Buffer>();
  readonly unfinished = new Map<string, Buffer[]>();
  readonly requests = { writes: 0, reads: 0 };
  delayMs = 20;
  away = false;
  hung = false;
  readOnly = false;
  /** These shares of the writes take effect and then fail, and of the reads arrive with a bit flipped. */
  lostAnswers = 0;
  flips = 0;

  /** Gives the keys of shuffles' objects and unfinished uploads. */
  keys() {
    return [...this.objects.keys(), ...this.unfinished.keys()].filter((key) => !key.endsWith('/cluster'));
  }

  of(process: Process): ObjectStore {
    const { dice } = process.world;
    const travel = async (signal: AbortSignal) => {
      do await abortable(process.sleep(this.hung ? 500 : this.delayMs * dice.fraction()), signal);
      while (this.hung);
      if (this.away) throw new ShoalError('UNAVAILABLE', 'the bucket is away');
    };
    const write = async (signal: AbortSignal, change: () => unknown) => {
      this.requests.writes++;
      await travel(signal);
      if (this.readOnly) throw new ShoalError('INVALID_CONFIG', 'the bucket refuses writes');
      change();
      await travel(signal);
      if (this.lostAnswers > 0 && dice.chance(this.lostAnswers))
        throw new ShoalError('UNAVAILABLE', 'no answer');
    };
    async function* pages(all: Map<string, unknown>, folder: string, signal: AbortSignal) {
      for (let after: string | undefined = ''; after !== undefined;) {
        await travel(signal);
        const keys = [...all.keys()].filter((key) => key.startsWith(`${folder}/`) && key > after!).sort();
        yield keys.slice(0, PAGE_KEYS);
        after = keys[PAGE_KEYS - 1];
      }
    }
    const unfinished = (key: string): UnfinishedUpload => ({
      key,
      abort: (signal) => write(signal, () => this.unfinished.delete(key)),
    });
    const all = this.unfinished;
    return {
      name: 's3://simulated',
      makeFolder: () => Promise.resolve(),
      put: (key, bytes, signal) => write(signal, () => this.objects.set(key, Buffer.from(bytes))),
      beginUpload: async (key, signal) => {
        const parts: Buffer[] = [];
        await write(signal, () => all.set(key, parts));
        return {
          ...unfinished(key),
          send: (part, bytes, own) => write(own, () => (parts[part] = Buffer.from(bytes))),
          complete: (own) => write(own, () => all.delete(key) && this.objects.set(key, Buffer.concat(parts))),
        };
      },
      get: async (key, range, signal) => {
        this.requests.reads++;
        await travel(signal);
        const object = this.objects.get(key);
        if (!object) throw new ShoalError('NOT_FOUND', `the bucket has no ${key}`);
        const bytes = Buffer.from(
          'lastBytes' in range ? object.subarray(-range.lastBytes) : object.subarray(range.from, range.to),
        );
        if (this.flips > 0 && dice.chance(this.flips)) bytes[dice.between(0, bytes.length - 1)]! ^= 1;
        async function* body() {
          const cut = dice.between(0, bytes.length);
          yield bytes.subarray(0, cut);
          await travel(signal);
          yield bytes.subarray(cut);
        }
        return { objectBytes: object.length, body: body() };
      },
      list: (folder, signal) => pages(this.objects, folder, signal),
      async *listUnfinished(folder, signal) {
        for await (const keys of pages(all, folder, signal)) yield keys.map(unfinished);
      },
      remove: (keys, signal) => write(signal, () => keys.forEach((key) => this.objects.delete(key))),
      close: () => undefined,
    };
  }
}
