import type { BlockSummary, Interval } from '#common/protocol/messages';
import type { CachedFile, Extent } from '../../disk/disk.ts';

export interface ScannedBlock {
  readonly format: number;
  /** A block of an older format brings its prefix and summary. */
  readonly head: Buffer | undefined;
  readonly position: number;
  readonly indexPosition: number;
  readonly dataPosition: number;
  readonly dataBytes: number;
  /** A damaged summary is undefined. */
  readonly summary: BlockSummary | undefined;
}

export interface ScannedSegment {
  readonly path: string;
  readonly sizeBytes: number;
  readonly blocks: readonly ScannedBlock[];
}

export interface ScannedShuffle {
  /** This is a wall time. */
  readonly modifiedAt: number;
  readonly segments: readonly ScannedSegment[];
}

/** A medium keeps bytes at rest, in the segments of shuffles. Appends and removals of one shuffle keep their order. */
export interface Medium {
  /** Messages call the medium by this name. */
  readonly name: string;
  append(shuffle: string, parts: readonly Uint8Array[]): Promise<{ path: string; position: number }>;
  /** After a `TIMEOUT` the targets may still be written to, and must not be reused. */
  read(path: string, extents: readonly Extent[]): Promise<void>;
  /** Gives a way to the segment's bytes that never waits, if there is one now. */
  cached(path: string): CachedFile | undefined;
  /** Writes damaged bytes again as they were, and syncs them. */
  mend(path: string, position: number, bytes: Uint8Array): Promise<void>;
  /** Gives back the space of these bytes, or gives false if it cannot. */
  free(path: string, holes: readonly Interval[]): Promise<boolean>;
  /** Makes a shuffle's appends stable. It calls `missing` for a segment that is gone. */
  sync(shuffle: string, missing: () => void): Promise<void>;
  /** Gives a shuffle's segments, the oldest first. */
  pathsOf(shuffle: string): string[];
  /** Gives the same once the appends that have begun are over. Later ones go to a new segment. */
  roll(shuffle: string): Promise<string[]>;
  /** Removes one of the segments that a roll has given. */
  removeSegment(shuffle: string, path: string): Promise<void>;
  /** The removal goes on in the background, until it has succeeded. */
  remove(shuffle: string): void;
  /** The size includes bytes that were freed. */
  sizeOf(shuffle: string): number;
  /** Reports each shuffle of an earlier run once. After a failure it goes on with those that are left. */
  scan(found: (shuffle: string, scanned: ScannedShuffle) => void): Promise<void>;
  /** Throws unless the medium works. Only then is data that cannot be read lost. */
  confirmWorking(): Promise<void>;
}

/** Reads from the page cache at once if it can. Only `Medium.read` shows that the bytes are still on the medium. */
export function readSoonest(
  medium: Pick<Medium, 'read' | 'cached'>,
  path: string,
  extents: readonly Extent[],
): Promise<void> | undefined {
  return medium.cached(path)?.tryRead(extents) ? undefined : medium.read(path, extents);
}
