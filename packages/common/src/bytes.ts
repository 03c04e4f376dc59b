/** Up to this many, a loop is faster than making a view to copy from. */
const LOOP_BYTES = 40;

/** Gives the offset in `target` after the bytes. */
export function copyBytes(
  source: Uint8Array,
  from: number,
  to: number,
  target: Uint8Array,
  at: number,
): number {
  if (to - from > LOOP_BYTES)
    target.set(new Uint8Array(source.buffer, source.byteOffset + from, to - from), at);
  else for (let index = 0; index < to - from; index++) target[at + index] = source[from + index]!;
  return at + to - from;
}

export function byteLength(parts: readonly { readonly length: number }[]): number {
  return parts.reduce((sum, part) => sum + part.length, 0);
}

/** One view for each run of neighbours in memory. Node's cost for each part of a write outweighs a small batch's bytes. */
export function joinNeighbours(parts: readonly Uint8Array[]): Uint8Array[] {
  const joined: Uint8Array[] = [];
  for (let from = 0, to = 1; from < parts.length; from = to++) {
    const first = parts[from]!;
    let end = first.byteOffset + first.length;
    for (; parts[to]?.byteOffset === end && parts[to]!.buffer === first.buffer; to++)
      end += parts[to]!.length;
    joined.push(
      to === from + 1 ? first : Buffer.from(first.buffer, first.byteOffset, end - first.byteOffset),
    );
  }
  return joined;
}
