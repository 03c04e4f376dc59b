import { MIB } from '#common/protocol/limits';
import { decode, encode, type Message } from '#common/protocol/messages';
import { type Archive, scan } from './archive.ts';
import type { Outbox } from './outbox.ts';

const MAX_BYTES = 16 * MIB;

export interface LogParts {
  readonly outbox: Outbox;
  readonly maxCount: number;
  /** How often a master has started on this state. It keeps the keys of two masters apart. */
  readonly starts: number;
}

interface Line<Item> {
  readonly key: string;
  readonly item: Item;
  readonly sizeBytes: number;
}

/** Events or acts, oldest first, all in memory and in the archive. */
export class TimedLog<Name extends 'Event' | 'Act'> {
  readonly #name: Name;
  readonly #folder: string;
  readonly #parts: LogParts;
  #lines: Line<Message<Name>>[] = [];
  #added = 0;
  #bytes = 0;

  constructor(name: Name, folder: string, parts: LogParts) {
    this.#name = name;
    this.#folder = folder;
    this.#parts = parts;
  }

  all(): Message<Name>[] {
    return this.#lines.map(({ item }) => item);
  }

  add(item: Message<Name>): void {
    const order = [item.timeMs, this.#parts.starts, this.#added++];
    const key = this.#folder + order.map((part) => String(part).padStart(14, '0')).join('-');
    const value = encode(this.#name, item);
    this.#parts.outbox.put(key, value);
    this.#lines.push({ key, item, sizeBytes: value.length });
    this.#bytes += value.length;
    this.trim(0);
  }

  /** Nothing may have been written to the archive since this log began. */
  async load(archive: Archive): Promise<void> {
    const earlier: Line<Message<Name>>[] = [];
    for await (const [key, value] of scan(archive, this.#folder))
      earlier.push({ key, item: decode(this.#name, value), sizeBytes: value.length });
    for (const { sizeBytes } of earlier) this.#bytes += sizeBytes;
    this.#lines = earlier.concat(this.#lines);
  }

  trim(oldestMs: number): void {
    const { outbox, maxCount } = this.#parts;
    let gone = 0;
    for (const { key, item, sizeBytes } of this.#lines) {
      if (item.timeMs >= oldestMs && this.#lines.length - gone <= maxCount && this.#bytes <= MAX_BYTES) break;
      outbox.put(key);
      this.#bytes -= sizeBytes;
      gone++;
    }
    if (gone > 0) this.#lines.splice(0, gone);
  }
}
