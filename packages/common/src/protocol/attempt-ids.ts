import { ATTEMPT_BYTES } from './ids.ts';

const WORDS = ATTEMPT_BYTES / 4;
/** Clients choose their ids, and must not be able to foresee which of them collide. */
const SEED = (Math.random() * 2 ** 32) | 0;

const sought = new Int32Array(WORDS);
const soughtBytes = new Uint8Array(sought.buffer);

/** A list of attempt ids, each of which can be found by its bytes. It has no object for an id. */
export class AttemptIds {
  #size = 0;
  #words: Int32Array;
  #bytes: Buffer;
  /** This hash table has each id's index, plus one. It is at most half full. */
  #slots: Int32Array;

  constructor(capacity = 4) {
    this.#words = new Int32Array(capacity * WORDS);
    this.#bytes = Buffer.from(this.#words.buffer);
    this.#slots = new Int32Array(2 ** Math.ceil(Math.log2(2 * capacity + 1)));
  }

  /** Lists the ids that lie side by side in `bytes`. */
  static of(bytes: Uint8Array): AttemptIds {
    const ids = new AttemptIds(bytes.length / ATTEMPT_BYTES);
    ids.#bytes.set(bytes);
    while (ids.#size * ATTEMPT_BYTES < bytes.length) ids.#enter(ids.#size++);
    return ids;
  }

  get size(): number {
    return this.#size;
  }

  /** The ids lie side by side here. There may be unused room after them. */
  get bytes(): Buffer {
    return this.#bytes;
  }

  hex(index: number): string {
    return this.#bytes.toString('hex', index * ATTEMPT_BYTES, (index + 1) * ATTEMPT_BYTES);
  }

  /** Says whether the id with this index is the one that starts at `at`. */
  isAt(index: number, source: Uint8Array, at: number): boolean {
    for (let byte = 0; byte < ATTEMPT_BYTES; byte++)
      if (this.#bytes[index * ATTEMPT_BYTES + byte] !== source[at + byte]) return false;
    return true;
  }

  /** Gives the new index. An id that was listed before is found here from now on. */
  add(source: Uint8Array, at = 0): number {
    if (this.#size * WORDS === this.#words.length) this.#grow();
    for (let byte = 0; byte < ATTEMPT_BYTES; byte++)
      this.#bytes[this.#size * ATTEMPT_BYTES + byte] = source[at + byte]!;
    this.#enter(this.#size);
    return this.#size++;
  }

  /** Gives the index of the id that starts at `at`, or -1. */
  find(source: Uint8Array, at = 0): number {
    for (let byte = 0; byte < ATTEMPT_BYTES; byte++) soughtBytes[byte] = source[at + byte]!;
    return this.#slots[this.#slotOf(sought, 0)]! - 1;
  }

  /** Gives the index here of an id of another list, or -1. */
  findFrom(other: AttemptIds, index: number): number {
    return this.#slots[this.#slotOf(other.#words, index * WORDS)]! - 1;
  }

  #enter(index: number): void {
    this.#slots[this.#slotOf(this.#words, index * WORDS)] = index + 1;
  }

  /** Gives the slot that has this id, or the empty one that would. */
  #slotOf(source: Int32Array, at: number): number {
    const words = this.#words;
    const slots = this.#slots;
    let hash = SEED;
    for (let word = 0; word < WORDS; word++) {
      hash = Math.imul(hash ^ source[at + word]!, 0x9e3779b1);
      hash = Math.imul(hash ^ (hash >>> 15), 0x85ebca6b);
      hash ^= hash >>> 16;
    }
    for (; ; hash++) {
      const slot = hash & (slots.length - 1);
      const known = (slots[slot]! - 1) * WORDS;
      if (known < 0) return slot;
      let word = 0;
      while (word < WORDS && words[known + word] === source[at + word]) word++;
      if (word === WORDS) return slot;
    }
  }

  #grow(): void {
    const larger = new AttemptIds(2 * this.#size + 1);
    larger.#words.set(this.#words);
    [this.#words, this.#bytes, this.#slots] = [larger.#words, larger.#bytes, larger.#slots];
    for (let index = 0; index < this.#size; index++) this.#enter(index);
  }
}
