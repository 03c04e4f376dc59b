import type { Dice } from '../support/dice.ts';

const EDGES = [
  0,
  1,
  0x7f,
  0xff,
  0xffff,
  2 ** 22,
  2 ** 22 + 1,
  2 ** 24,
  2 ** 26,
  2 ** 31 - 1,
  2 ** 31,
  2 ** 32 - 1,
];

/** A copy with one to three changes: cut short, a bit or a number changed, or a stretch added, dropped or repeated. */
export function mutate(original: Uint8Array, dice: Dice): Buffer {
  let bytes = Buffer.from(original);
  for (let left = dice.between(1, 3); left > 0 && bytes.length > 4; left--) {
    // Headers come first, and matter most.
    const at = dice.between(0, dice.chance(0.3) ? Math.min(bytes.length - 4, 64) : bytes.length - 4);
    const end = at + dice.between(1, 64);
    const before = bytes;
    const splice = (middle: Buffer, from: number): void => {
      bytes = Buffer.concat([before.subarray(0, at), middle, before.subarray(from)]);
    };
    dice.pick([
      () => splice(Buffer.alloc(0), before.length),
      () => void (before[at]! ^= 1 << dice.between(0, 7)),
      () => void before.writeUInt32LE(dice.pick(EDGES), at - (at % 4)),
      () => splice(dice.bytes(end - at), at),
      () => splice(Buffer.alloc(0), end),
      () => splice(before.subarray(at, end), at),
    ])();
  }
  return bytes;
}
