import Table from 'cli-table3';
import { plainText } from './plain-text.ts';

const BORDERS = ['top', 'bottom', 'mid'].flatMap((edge) => [
  edge,
  `${edge}-mid`,
  `${edge}-left`,
  `${edge}-right`,
]);
const NO_LINES = Object.fromEntries(
  [...BORDERS, 'left', 'left-mid', 'right', 'right-mid'].map((name) => [name, '']),
);

/** Columns with no borders or colours, so that `grep` and `awk` can read them. */
export function formatTable(head: string[], rows: (string | number)[][]): string {
  const style = { head: [], border: [], 'padding-left': 0, 'padding-right': 0 };
  const table = new Table({ head, style, chars: { ...NO_LINES, middle: '  ' } });
  for (const row of rows) table.push(row.map((cell) => plainText(String(cell))));
  return table.toString().replace(/ +$/gm, '');
}
