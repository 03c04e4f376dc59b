const DIGIT_BITS = 11;
const DIGIT_MASK = 2 ** DIGIT_BITS - 1;

/** The value under `key`, made and stored first if there is none. */
export function getOrAdd<K, V>(
  map: { get(key: K): V | undefined; set(key: K, value: NoInfer<V>): unknown },
  key: K,
  make: () => NoInfer<V>,
): V {
  let value = map.get(key);
  if (value === undefined) map.set(key, (value = make()));
  return value;
}

export function groupBy<K, V>(items: Iterable<V>, keyOf: (item: V) => K): Map<K, V[]> {
  const groups = new Map<K, V[]>();
  for (const item of items) getOrAdd(groups, keyOf(item), () => []).push(item);
  return groups;
}

export function sum<V>(items: Iterable<V>, valueOf: (item: V) => number): number {
  let total = 0;
  for (const item of items) total += valueOf(item);
  return total;
}

/** The first index below `length` at which `reached` holds, given that it holds from there on. */
export function firstIndex(length: number, reached: (index: number) => boolean): number {
  let low = 0;
  let high = length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (reached(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** Gives the numbers from 0 up to `length`, in order of their keys, which are below 2^32. Equal keys keep their order. */
export function orderBy(length: number, keyOf: (index: number) => number): Uint32Array {
  const keys = new Uint32Array(length);
  let order = new Uint32Array(length);
  let [largest, isSorted] = [0, true];
  for (let index = 0; index < length; index++) {
    const key = (keys[index] = keyOf(index));
    isSorted &&= key >= largest;
    largest = Math.max(largest, key);
    order[index] = index;
  }
  if (isSorted) return order;

  // A radix sort needs only a pass or two, where the built-in one would compare.
  let spare = new Uint32Array(length);
  for (let shift = 0; shift < 32 && largest >>> shift > 0; shift += DIGIT_BITS) {
    const starts = new Uint32Array(DIGIT_MASK + 2);
    for (let index = 0; index < length; index++) starts[((keys[index]! >>> shift) & DIGIT_MASK) + 1]!++;
    for (let digit = 1; digit <= DIGIT_MASK; digit++) starts[digit]! += starts[digit - 1]!;
    for (let at = 0; at < length; at++)
      spare[starts[(keys[order[at]!]! >>> shift) & DIGIT_MASK]!++] = order[at]!;
    [order, spare] = [spare, order];
  }
  return order;
}
