import type { Interval } from '../protocol/messages.ts';

/** These are the last so many bytes of an object, or all of a smaller one. */
export interface Suffix {
  readonly lastBytes: number;
}

export interface Download {
  /** This is the size of the whole object. */
  readonly objectBytes: number;
  /** It gives exactly the bytes asked for, or throws. A piece is valid until the next is asked for. */
  readonly body: AsyncIterable<Uint8Array>;
}

/** An object that is written in parts. Nobody sees it until it is complete. */
export interface Upload {
  /** Parts count from 0, and may overlap in time. All but the last have one size, of at least 5 MiB. */
  send(part: number, bytes: Uint8Array, signal: AbortSignal): Promise<void>;
  complete(signal: AbortSignal): Promise<void>;
  abort(signal: AbortSignal): Promise<void>;
}

export interface UnfinishedUpload extends Pick<Upload, 'abort'> {
  readonly key: string;
}

/**
 * What `rss.storage.remote` names. A key is `FOLDER/NAME`, below the address's own prefix. Each call ends soon after its
 * signal aborts, and fails with a `ShoalError` that holds no secret:
 *
 * - `NOT_FOUND`: the store works, and has no such object.
 * - `INVALID_CONFIG`: there is no such bucket or root folder, or the credentials are missing or refused.
 * - `UNAVAILABLE`: anything else, after the usual retries.
 */
export interface ObjectStore {
  /** Messages call the store by this name. */
  readonly name: string;
  /** Nothing else makes a folder, so that nothing is written to the bare mount point of an absent file system. */
  makeFolder(folder: string, signal: AbortSignal): Promise<void>;
  /** Once it resolves, the object is whole, as it was given, and on stable storage. So it is after `complete`. */
  put(key: string, bytes: Uint8Array, signal: AbortSignal): Promise<void>;
  beginUpload(key: string, signal: AbortSignal): Promise<Upload>;
  /** An interval must lie within the object. */
  get(key: string, range: Interval | Suffix, signal: AbortSignal): Promise<Download>;
  /** Gives a folder's keys, a page at a time. Objects may be removed meanwhile. */
  list(folder: string, signal: AbortSignal): AsyncIterable<readonly string[]>;
  listUnfinished(folder: string, signal: AbortSignal): AsyncIterable<readonly UnfinishedUpload[]>;
  /** It takes any number of keys. One that is absent is no error. */
  remove(keys: readonly string[], signal: AbortSignal): Promise<void>;
  close(): void;
}
