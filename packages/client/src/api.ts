// The SDK's public types.

export interface Abortable {
  signal?: AbortSignal;
}

export interface ClientOptions extends Abortable {
  /** One address, or several with commas between them. */
  master?: string;
  /** The token comes from `shoal token`. Default: `RSS_TOKEN`. A handle needs none: it carries its application's credential. */
  token?: string;
  /** `rss.*` keys. Copies and codec are fixed when a shuffle is created; the rest are local. */
  config?: Record<string, string | number | boolean>;
}

export interface ConnectOptions extends ClientOptions {
  name: string;
  /** The same id reaches the same application, so a restarted coordinator finds its work. */
  id?: string;
  /** How long it outlives its last attachment. Default: the master's `rss.application.timeout`. */
  ttlMs?: number;
  /** It replaces that of an earlier `connect` with the same `id`. Without it, the earlier one stays. */
  origin?: ApplicationOrigin;
}

/** How an engine knows an application. Operators see these texts, and search by them. Each may have 1,024 bytes. */
export interface ApplicationOrigin {
  /** An example is "Spark 3.5.1". */
  engine?: string;
  id?: string;
  user?: string;
}

/** What in the engine's job makes a shuffle. Each text may have 1,024 bytes. */
export interface ShuffleOrigin {
  stage?: string;
  callSite?: string;
}

/** `close()` and disposal only detach, here and on `Shuffle`. Only `delete()` and expiry remove data. */
export interface Application extends AsyncDisposable {
  readonly id: string;
  /** This is its page in the console, if the master named one. */
  readonly consoleUrl?: string;
  createShuffle(options: ShuffleOptions): Promise<Shuffle>;
  shuffles(options?: Abortable): Promise<ShuffleHandle[]>;
  delete(options?: Abortable): Promise<void>;
  /** This also closes the shuffles that `createShuffle` gave. */
  close(): Promise<void>;
}

export interface ShuffleOptions extends Abortable {
  partitions: number;
  /** Leave it out when it is not known yet, and call `seal` later. */
  maps?: number;
  /** With a name, the call gets or creates. The same name with another shape is a `CONFLICT`. */
  name?: string;
  /** A hint: first copies go to this host, which is then reached by a Unix socket, or to this rack. */
  locality?: 'node' | 'rack';
  /** Every copy goes to a worker that has all of these `rss.worker.tags`. */
  tags?: string[];
  /** A shuffle that is found by its name keeps the origin that it was created with. */
  origin?: ShuffleOrigin;
}

/** Small, plain JSON. Fields beyond these are Shoal's own. In a cluster with a secret, keep it as you would a password. */
export interface ShuffleHandle {
  readonly id: string;
  readonly name?: string;
}

export interface Shuffle extends AsyncDisposable {
  readonly handle: ShuffleHandle;
  readonly partitions: number;
  /** Every call is a new attempt. */
  writer(map: number): Writer;
  /**
   * Waits for the maps, then yields partitions in order and each map's records in write order.
   * A read that throws is void: discard what it gave, and read again from the start.
   * One that needs a map recorded as lost throws `DataLostError` at once, and does not wait.
   */
  read(partitions: number | Span, options?: ReadOptions & Borrowing): AsyncIterable<RecordBatch>;
  /** Fixes the number of maps. It may be repeated. */
  seal(options: { maps: number } & Abortable): Promise<void>;
  status(options?: Abortable): Promise<ShuffleStatus>;
  /** The winners' record bytes in each partition, or with `partition` in that one, for each map. */
  sizes(options?: { partition?: number } & Abortable): Promise<number[]>;
  /** Has the workers check what they hold, and gives the maps that are lost. */
  verify(options?: Abortable): Promise<number[]>;
  /** Everything committed is on stable storage when this resolves. */
  sync(options?: Abortable): Promise<void>;
  delete(options?: Abortable): Promise<void>;
  close(): Promise<void>;
}

export interface ShuffleStatus {
  maps: number | undefined;
  committed: number;
  /** Maps with no winner: never committed, or lost. Coordinators schedule from this. */
  pending: number[];
  /** Rises when a lost map is replaced by different output. Reads made before that are void. */
  generation: number;
}

/** Disposal aborts an attempt that has not committed. */
export interface Writer extends AsyncDisposable {
  /**
   * Copies the record. After `false`, await `drain()`: writing on past `rss.push.memory` throws.
   * A writer that is new, drained or last returned `true` takes one record of any legal size.
   */
  write(partition: number, record: Uint8Array): boolean;
  drain(options?: Abortable): Promise<void>;
  /**
   * Repeating it after a timeout gives the real outcome. Replacing a lost map by different
   * output throws `OUTPUT_CHANGED` unless `allowChange` is set.
   */
  commit(options?: { allowChange?: boolean } & Abortable): Promise<{ won: boolean }>;
  abort(): Promise<void>;
}

/** `to` is exclusive. A span may be empty. */
export interface Span {
  from: number;
  to: number;
}

export interface ReadOptions extends Abortable {
  maps?: Span;
  /** Deliver each map as it commits, and end after the last. Partitions then start over with each delivery. */
  follow?: boolean;
  /** Longest wait with no further map committing, or `Infinity`. Default: `rss.stage.end.timeout`. */
  waitMs?: number;
}

export interface Borrowing {
  /** Reads much faster, into buffers that are used again: a batch and its records are valid only until you ask for the next. */
  borrow?: boolean;
}

/**
 * Records are plain `Uint8Array` views that are never overwritten, unless the read borrows. A kept view keeps its
 * whole buffer alive, so `slice()` the few that you keep out of many.
 */
export interface RecordBatch extends Iterable<Uint8Array> {
  readonly partition: number;
  readonly map: number;
  readonly length: number;
}
