import { basename, dirname } from 'node:path';
import type { Dice } from '../../support/dice.ts';

export interface Node {
  /** Undefined for a directory. */
  bytes: Buffer | undefined;
  syncedBytes: number;
  holeBytes?: number;
  /** Its name has reached stable storage. */
  durable: boolean;
  modifiedAt: number;
}

export function systemError(code: string, path: string) {
  return Object.assign(new Error(`${code}: ${path}`), { code });
}

let lastDevice = 0;

/** The space that volumes lie on. Those of one worker or of several may share it. */
export class Drive {
  readonly device = ++lastDevice;
  readonly volumes: Volume[] = [];
  sizeBytes = 2 ** 30;
}

/** The files under one base directory. They outlive processes, and can be made to misbehave. */
export class Volume {
  readonly base: string;
  readonly nodes = new Map<string, Node>();
  readonly locks = new Set<string>();
  readonly drive: Drive;
  /** Another program has taken all the free space, as a look at the disk shows. */
  full = false;
  /** Writes fail as if another program had just taken the space. */
  outOfSpace = false;
  readOnly = false;
  vanished = false;
  hung = false;
  /** Only its bare mount point is there. */
  unmounted = false;
  /** The code with which the process that uses it cannot open any file. */
  processFault: string | undefined = undefined;
  /** The device has I/O in flight and completes none, while the page cache still answers. */
  deviceStuck = false;
  delayMs = 1;
  /** Added to writes of segments. */
  writeDelayMs = 0;
  /** So many of the next segments cannot be created. */
  failingCreates = 0;

  constructor(base: string, drive = new Drive()) {
    this.base = base;
    this.drive = drive;
    drive.volumes.push(this);
    this.nodes.set(base, { bytes: undefined, syncedBytes: 0, durable: true, modifiedAt: 0 });
  }

  get freeBytes() {
    let used = 0;
    for (const { nodes } of this.drive.volumes)
      for (const { bytes, holeBytes = 0 } of nodes.values()) used += (bytes?.length ?? 0) - holeBytes;
    return this.full ? 0 : Math.max(0, this.drive.sizeBytes - used);
  }

  get(path: string) {
    const node = this.vanished ? undefined : this.nodes.get(path);
    if (!node) throw systemError('ENOENT', path);
    return node;
  }

  children(path: string) {
    this.get(path);
    return [...this.nodes.keys()].filter((one) => dirname(one) === path).map((one) => basename(one));
  }

  segments() {
    return [...this.nodes].filter(([path]) => path.endsWith('.segment')).map(([, node]) => node);
  }

  /** Everything under the folder of shuffles. */
  shuffleFiles() {
    return [...this.nodes.keys()].filter((path) => path.includes('/shuffles/'));
  }

  wipe() {
    for (const path of this.nodes.keys()) if (path !== this.base) this.nodes.delete(path);
  }

  flipBit(dice: Dice) {
    const files = this.segments().filter(({ bytes }) => bytes!.length > 0);
    if (files.length === 0) return;
    const bytes = dice.pick(files).bytes!;
    bytes[dice.between(0, bytes.length - 1)]! ^= 1 << dice.between(0, 7);
  }

  /** What was not synced may be gone, cut short, or have holes. */
  losePower(dice: Dice) {
    for (const [path, node] of this.nodes) {
      const orphan = path !== this.base && !this.nodes.has(dirname(path));
      if (orphan || (!node.durable && dice.chance(0.5))) this.nodes.delete(path);
      else if (node.bytes && node.syncedBytes < node.bytes.length) {
        const from = dice.between(node.syncedBytes, node.bytes.length);
        if (dice.chance(0.5)) node.bytes = node.bytes.subarray(0, from);
        else node.bytes.fill(0, from, dice.between(from, node.bytes.length));
      }
      node.durable = true;
      node.syncedBytes = node.bytes?.length ?? 0;
    }
  }
}
