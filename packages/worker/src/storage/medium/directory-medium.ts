import { join } from 'node:path';
import type { Logger } from 'pino';
import { byteLength } from '#common/bytes';
import { getOrAdd } from '#common/collections';
import { messageOf } from '#common/errors';
import { parseId } from '#common/protocol/ids';
import type { Interval } from '#common/protocol/messages';
import type { Random } from '#common/runtime/random';
import { ignore } from '#common/runtime/waiting';
import type { CachedFile, Disk, Extent } from '../../disk/disk.ts';
import type { DirectoryHealth } from './directory-health.ts';
import type { DirectoryIo } from './directory-io.ts';
import type { Directory } from './directory.ts';
import type { Medium, ScannedShuffle } from './medium.ts';
import { scanShuffle } from './scan.ts';
import { removeSegments, Segments } from './segments.ts';

interface MediumParts {
  readonly disk: Disk;
  readonly directory: Directory;
  readonly io: DirectoryIo;
  readonly health: DirectoryHealth;
  readonly random: Random;
  readonly log: Logger;
  readonly createTries: number;
}

/** Keeps each shuffle's segments as files in a folder of one directory. A shuffle that is never flushed has none. */
export class DirectoryMedium implements Medium {
  readonly name: string;
  readonly #parts: MediumParts;
  readonly #segments = new Map<string, Segments>();
  /** Each shuffle's next append or removal waits for this promise, which never rejects. */
  readonly #turns = new Map<string, Promise<void>>();
  readonly #failedRemovals = new Set<string>();
  #removals = 0;

  constructor(parts: MediumParts) {
    this.name = parts.directory.base;
    this.#parts = parts;
  }

  /** While files are being removed, the disk will soon have more room than was measured. */
  get removing(): boolean {
    return this.#removals > 0;
  }

  async append(shuffle: string, parts: readonly Uint8Array[]): Promise<{ path: string; position: number }> {
    const segments = this.#segmentsOf(shuffle);
    try {
      const place = await this.#inTurn(shuffle, () => segments.append(parts));
      this.#parts.health.wrote(byteLength(parts));
      return place;
    } catch (error) {
      this.#parts.health.writeFailed(error);
      throw error;
    }
  }

  read(path: string, extents: readonly Extent[]): Promise<void> {
    return this.#parts.io.read(path, extents);
  }

  cached(path: string): CachedFile | undefined {
    return this.#parts.io.cached(path);
  }

  async mend(path: string, position: number, bytes: Uint8Array): Promise<void> {
    await this.#parts.io.change((disk) => disk.write(path, position, [bytes]));
    await this.#parts.io.sync(path);
  }

  free(path: string, holes: readonly Interval[]): Promise<boolean> {
    return this.#parts.io.change((disk) => disk.punchHoles(path, holes));
  }

  async sync(shuffle: string, missing: () => void): Promise<void> {
    await this.#segments.get(shuffle)?.sync(() => this.confirmWorking().then(missing));
  }

  pathsOf(shuffle: string): string[] {
    return this.#segments.get(shuffle)?.paths ?? [];
  }

  roll(shuffle: string): Promise<string[]> {
    const segments = this.#segments.get(shuffle);
    return this.#inTurn(shuffle, () => {
      segments?.roll();
      return Promise.resolve(segments?.paths ?? []);
    });
  }

  async removeSegment(shuffle: string, path: string): Promise<void> {
    const segments = this.#segments.get(shuffle);
    if (segments) await this.#inTurn(shuffle, () => segments.remove(path));
  }

  remove(shuffle: string): void {
    if (!this.#segments.delete(shuffle) && !this.#failedRemovals.has(shuffle)) return;
    this.#removals++;
    void this.#inTurn(shuffle, () => this.#removeFiles(shuffle)).finally(() => this.#removals--);
  }

  retryRemovals(): void {
    for (const shuffle of this.#failedRemovals)
      if (!this.#segments.has(shuffle) && !this.#turns.has(shuffle)) this.remove(shuffle);
  }

  sizeOf(shuffle: string): number {
    return this.#segments.get(shuffle)?.sizeBytes ?? 0;
  }

  async scan(found: (shuffle: string, scanned: ScannedShuffle) => void): Promise<void> {
    const { disk, directory } = this.#parts;
    for (const shuffle of (await disk.list(directory.shufflesPath)).filter(parseId).sort()) {
      if (this.#segments.has(shuffle)) continue;
      const scanned = await scanShuffle(disk, join(directory.shufflesPath, shuffle));
      if (!scanned) continue;
      const segments = this.#segmentsOf(shuffle);
      for (const { path, sizeBytes } of scanned.segments)
        segments.recovered(path, sizeBytes, directory.wasClean);
      found(shuffle, scanned);
    }
  }

  confirmWorking(): Promise<void> {
    return this.#parts.health.confirmWorking();
  }

  /** Resolves when the appends and removals that have begun are over. */
  async settled(): Promise<void> {
    await Promise.all(this.#turns.values());
  }

  #segmentsOf(shuffle: string): Segments {
    const parent = this.#parts.directory.shufflesPath;
    return getOrAdd(this.#segments, shuffle, () => new Segments(shuffle, { ...this.#parts, parent }));
  }

  #inTurn<T>(shuffle: string, step: () => Promise<T>): Promise<T> {
    const result = (this.#turns.get(shuffle) ?? Promise.resolve()).then(step);
    const turn: Promise<void> = result.then(ignore, ignore).then(() => {
      if (this.#turns.get(shuffle) === turn) this.#turns.delete(shuffle);
    });
    this.#turns.set(shuffle, turn);
    return result;
  }

  async #removeFiles(shuffle: string): Promise<void> {
    const { io, directory, health, log } = this.#parts;
    try {
      await io.change((disk) => removeSegments(disk, join(directory.shufflesPath, shuffle)));
      // In a directory that has vanished, nothing was found to remove, and it may come back.
      if (health.state === 'failed') this.#failedRemovals.add(shuffle);
      else this.#failedRemovals.delete(shuffle);
      await health.freed();
    } catch (error) {
      if (!this.#failedRemovals.has(shuffle))
        log.warn(`cannot remove shuffle ${shuffle} yet: ${messageOf(error)}`);
      this.#failedRemovals.add(shuffle);
    }
  }
}
