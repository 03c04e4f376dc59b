export const UNLIMITED = Number.MAX_SAFE_INTEGER;

const UNITS = 'kmgt';

/** Reads what `shoal quota` takes, and what the console shows. It gives NaN for anything else. */
export function parseAmount(text: string, isSize: boolean): number {
  if (/^unlimited$/i.test(text)) return UNLIMITED;
  const plain = /^\d{1,3}(,\d{3})+$/.test(text) ? text.replaceAll(',', '') : text.toLowerCase();
  const whole = (isSize ? /^(\d+)\s*(?:b|bytes?)?$/ : /^(\d+)$/).exec(plain)?.[1];
  const [, digits, unit = ''] = (isSize && /^(\d+(?:\.\d+)?)\s*([kmgt])i?b?$/.exec(plain)) || [];
  const amount = whole ? Number(whole) : Math.round(Number(digits) * 1024 ** (UNITS.indexOf(unit) + 1));
  return amount <= UNLIMITED ? amount : NaN;
}

/** It rounds nothing, so that a form which is saved untouched changes nothing. */
export function formatAmount(amount: number, isSize: boolean): string {
  if (amount === UNLIMITED) return 'unlimited';
  const power = isSize && amount > 0 ? [4, 3, 2, 1].find((one) => amount % 1024 ** one === 0) : undefined;
  return power ? `${amount / 1024 ** power}${UNITS.charAt(power - 1)}` : String(amount);
}
