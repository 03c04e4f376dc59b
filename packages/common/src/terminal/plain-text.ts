/** Spells out what would steer a terminal, break a line or turn its direction. */
export function plainText(text: string): string {
  return text.replace(
    /[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu,
    (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

export function printWarnings(warnings: readonly string[]): void {
  for (const warning of warnings) console.error(`shoal: warning: ${warning}`);
}
