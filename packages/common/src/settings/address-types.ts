import { isIPv6 } from 'node:net';
import { formatAddress } from '../address.ts';
import { listOf, port, type ValueType } from './value-types.ts';

/** An address as it is typed. A missing port is `rss.master.port`. */
export interface TypedAddress {
  readonly host: string;
  readonly port: number | undefined;
}

function parseHost(text: string): string | undefined {
  const bare = text.replace(/^\[(.*)\]$/, '$1');
  return isIPv6(bare) || /^\w[\w.-]*$/.test(text) ? bare : undefined;
}

function parseAddress(text: string): TypedAddress | undefined {
  const bare = text.replace(/^rss:\/\//i, '').replace(/\/$/, '');
  // IPv6 needs its brackets here: without them, "::1:9097" is an address with no port.
  const [, hostText = '', portText] = /^(\[.*\]|[^:]*)(?::(.*))?$/.exec(bare) ?? [];
  const host = parseHost(hostText);
  const number = portText === undefined ? undefined : port.parse(portText);
  // A bare number is a port or an instance in the wrong place, which the system would take for an IP address.
  if (/^[1-9]\d*$/.test(hostText)) return undefined;
  if (host === undefined || (portText !== undefined && number === undefined)) return undefined;
  return { host, port: number };
}

export const host: ValueType<string> = {
  expected: 'a host name or an IP address, without a port',
  example: '127.0.0.1',
  parse: parseHost,
  format: String,
};

const address: ValueType<TypedAddress> = {
  expected: 'HOST or HOST:PORT',
  example: 'master1:9097',
  parse: parseAddress,
  format: ({ host, port }) => (port === undefined ? host : formatAddress({ host, port })),
};

export const addresses = listOf(
  address,
  'HOST or HOST:PORT, with IPv6 in brackets and commas between several',
  'rss://master1:9097',
);
