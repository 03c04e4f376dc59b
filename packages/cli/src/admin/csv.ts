import { sortFields, valueAt } from '#common/protocol/listing';
import type { MessageName } from '#common/protocol/messages';
import { plainText } from '#common/terminal/plain-text';

/** Gives a column to each field that the list can be sorted by. No text steers a terminal, or becomes a formula. */
export async function formatCsv(name: MessageName, items: readonly object[]): Promise<string> {
  const { stringify } = await import('csv-stringify/sync');
  const columns = sortFields(name);
  const rows = items.map((item) => columns.map((column) => valueAt(item, column)));
  return stringify(rows, {
    columns,
    header: true,
    eof: false,
    // Some spreadsheets also split at a semicolon, which must not begin a new cell.
    quoted_match: ';',
    // Some trim a cell before they look for a formula.
    cast: { boolean: String, string: (text) => plainText(text).replace(/^(?=\s*[=+\-@＝＋－＠])/, "'") },
  });
}
