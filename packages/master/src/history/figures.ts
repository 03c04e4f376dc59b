import { decode, type Figures } from '#common/protocol/messages';

const NONE = decode('Figures', new Uint8Array());
const FIELDS = Object.keys(NONE) as (keyof Figures)[];

export function noFigures(): Figures {
  return { ...NONE };
}

export function addFigures(total: Figures, more: Figures | null): void {
  for (const field of FIELDS) total[field] += more?.[field] ?? 0;
}

/** Takes in running totals, which may come twice or out of order. */
export function raiseFigures(figures: Figures, reported: Partial<Figures> | null): void {
  for (const field of FIELDS) figures[field] = Math.max(figures[field], reported?.[field] ?? 0);
}
