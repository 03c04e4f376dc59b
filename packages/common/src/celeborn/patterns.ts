/**
 * Matches any of a list of keys, with white space between them. `{a,b}` is either, `#` is one part of a key, and `*`
 * is any text.
 */
export function keyPattern(list: string): RegExp {
  const choices = list
    .trim()
    .replaceAll('.', '\\.')
    .replaceAll('{', '(?:')
    .replaceAll('}', ')')
    .replaceAll('#', '[^.]+')
    .replaceAll('*', '.+')
    .replace(/,\s*|\s+/g, '|');
  return new RegExp(`^(?:${choices})$`);
}
