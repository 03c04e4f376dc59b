export function byteLength(parts: readonly Uint8Array[]): number {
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
