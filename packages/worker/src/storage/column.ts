const PAGE_BITS = 12;
const PAGE_MASK = 2 ** PAGE_BITS - 1;
const FIRST_LENGTH = 16;

type Page = Uint16Array | Uint32Array | Float64Array;

/**
 * A column has a whole number at each index, which is 0 until it is set. It lies outside the heap, in pages that are
 * made when they are first written to, and are only as wide as their largest number.
 */
export class Column {
  readonly #pages: (Page | undefined)[] = [];

  /** An index of -1 gives 0. */
  get(index: number): number {
    const number = index >>> PAGE_BITS;
    const page = number < this.#pages.length ? this.#pages[number] : undefined;
    return page && (index & PAGE_MASK) < page.length ? page[index & PAGE_MASK]! : 0;
  }

  set(index: number, value: number): void {
    const at = index & PAGE_MASK;
    const page = this.#pages[index >>> PAGE_BITS];
    if (page && at < page.length) {
      page[at] = value;
      if (page[at] === value) return;
    }
    const width = Math.max(page?.BYTES_PER_ELEMENT ?? 0, value < 2 ** 16 ? 2 : value < 2 ** 32 ? 4 : 8);
    const length = Math.max(page?.length ?? FIRST_LENGTH, 2 ** (32 - Math.clz32(at)));
    const larger = new (width === 2 ? Uint16Array : width === 4 ? Uint32Array : Float64Array)(length);
    larger.set(page ?? []);
    larger[at] = value;
    this.#pages[index >>> PAGE_BITS] = larger;
  }

  clear(): void {
    this.#pages.length = 0;
  }
}
