/** A put, or with no value a delete. */
export interface Change {
  readonly key: string;
  readonly value?: Uint8Array;
}

export interface KeyValueStore {
  /** Everything, in key order. */
  entries(): AsyncIterable<[string, Uint8Array]> | Iterable<[string, Uint8Array]>;
  /** All or nothing, and on stable storage when it resolves. */
  write(changes: readonly Change[]): Promise<void>;
  /** A store that others may take over resolves this if, at some time after the call, nobody had. */
  confirm?(): Promise<void>;
  /** Why it should be given nothing new to keep, while its disk is full. */
  shortage?(): string | undefined;
  close(): Promise<void>;
}
