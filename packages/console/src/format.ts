const UNITS = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB'];

export function bytes(amount: number): string {
  const power = Math.min(UNITS.length - 1, Math.floor(Math.log2(Math.max(1, amount)) / 10));
  const scaled = amount / 1024 ** power;
  return `${Number(scaled.toFixed(scaled < 100 ? 1 : 0))} ${UNITS[power]}`;
}

export function rate(bytesPerSecond: number): string {
  return `${bytes(bytesPerSecond)}/s`;
}

export function number(amount: number): string {
  return amount.toLocaleString('en');
}

export function percent(share: number): string {
  return `${Math.round(share * 100)}%`;
}

export function addressOf({ host, pushPort }: { host: string; pushPort: number }): string {
  return host.includes(':') ? `[${host}]:${pushPort}` : `${host}:${pushPort}`;
}

export function sentence(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}
