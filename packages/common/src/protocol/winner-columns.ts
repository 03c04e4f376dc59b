import type { Winner, WinnerColumns } from './messages.ts';

export function columnsOf(winners: readonly Winner[]): WinnerColumns {
  return {
    maps: winners.map(({ map }) => map),
    attempts: Buffer.from(winners.map(({ attempt }) => attempt).join(''), 'hex'),
    lost: [...winners.keys()].filter((index) => winners[index]!.lost),
  };
}
