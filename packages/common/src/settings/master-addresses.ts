import { type Address, formatAddress } from '../address.ts';
import { ShoalError } from '../errors.ts';
import type { TypedAddress } from './address-types.ts';
import type { Entry } from './entries.ts';
import type { HaGroup } from './ha-keys.ts';
import type { Key, ParsedSettings } from './keys.ts';

/** A value that someone chose. A higher strength overrides a lower. */
export interface Choice {
  readonly entry: Entry;
  readonly value: unknown;
  readonly strength: number;
}

type Choices = ReadonlyMap<Key, Choice>;

/** Where the masters are found, from the several keys that may say so. */
export function masterAddresses(
  parsed: ParsedSettings,
  choices: Choices,
  group: HaGroup | undefined,
): Address[] {
  const typed = parsed['ha.enable'] ? parsed['master.address'] : reconcile(parsed, choices);
  const strengthOf = (key: Key): number => choices.get(key)?.strength ?? -1;
  const lead = strengthOf('master.address') - strengthOf('ha.master.hosts');
  const listed = [...((lead >= 0 && typed) || []), ...((lead <= 0 && parsed['ha.master.hosts']) || [])];
  const nodeHosts = choices.has('master.host') ? [] : (group?.nodes.map(({ address }) => address.host) ?? []);
  const hosts = nodeHosts.length > 0 ? nodeHosts : [parsed['master.host']];
  const all = (listed.length > 0 ? listed : hosts.map((host) => ({ host, port: undefined }))).map(
    ({ host, port }) => ({ host, port: port ?? parsed['master.port'] }),
  );
  return [...new Map(all.map((address) => [formatAddress(address), address])).values()];
}

/** Three keys name a single master. The strongest source wins, and equal ones must agree. */
function reconcile(parsed: ParsedSettings, choices: Choices): readonly TypedAddress[] | undefined {
  const whole = choices.get('master.address');
  let addresses = parsed['master.address'];
  if (!whole || !addresses) return undefined;
  for (const field of ['host', 'port'] as const) {
    const part = choices.get(`master.${field}`);
    const value = parsed[`master.${field}`];
    if (!part || part.strength < whole.strength) continue;
    if (addresses.some((address) => (address[field] ?? value) === value)) continue;
    if (part.strength === whole.strength || addresses.length > 1) {
      const [one, other] = [part, whole].map(({ entry }) => `${entry.name} ${entry.text} (${entry.source})`);
      throw new ShoalError('INVALID_CONFIG', `${one} disagrees with ${other}: set only one of them`);
    }
    addresses = addresses.map((address) => ({ ...address, [field]: value }));
  }
  return addresses;
}
