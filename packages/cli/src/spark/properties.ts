import { type Address, formatAddress, isLoopback } from '#common/address';
import { CLIENT_KEYS } from '#common/settings/client-keys';
import { DECLARATIONS, type Key, type Settings } from '#common/settings/keys';
import { defaultSettings } from '#common/settings/load';

export type Property = readonly [key: string, value: string];

/** What Spark needs in order to shuffle through Shoal. With no jar, the class path is left out. */
export function sparkProperties(settings: Settings, jar: string | undefined): Property[] {
  const defaults = defaultSettings();
  const changed = (Object.keys(CLIENT_KEYS) as Key[]).filter((key) => settings[key] !== defaults[key]);
  const passOn = (key: Key): Property => [`spark.rss.${key}`, DECLARATIONS[key].type.format(settings[key])];
  const classPath = (role: string): Property[] => (jar ? [[`spark.${role}.extraClassPath`, jar]] : []);
  return [
    ['spark.shuffle.manager', 'io.shoal.spark.ShoalShuffleManager'],
    passOn('master.address'),
    // No executor holds map output, so waiting for a particular one gains nothing.
    ['spark.shuffle.reduceLocality.enabled', 'false'],
    // It reads a map at a time, which is slow from storage that is ordered by partition.
    ['spark.sql.adaptive.localShuffleReader.enabled', 'false'],
    ...classPath('driver'),
    ...classPath('executor'),
    // A certificate and its key here may be a daemon's own, and a token is one user's.
    ...(['tls.enabled', 'tls.ca.file', 'tls.serverName'] as const)
      .filter((key) => settings['tls.enabled'] && settings[key])
      .map(passOn),
    ...changed.toSorted().map(passOn),
  ];
}

/** A line of a Java properties file, in ASCII so that the reader's encoding does not matter. */
export function formatProperty([key, value]: Property): string {
  const escaped = value
    .replaceAll('\\', '\\\\')
    .replace(/^[ =:]/, '\\$&')
    .replace(/[^ -~]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
  return `${key} ${escaped}`;
}

/** What each user must add. */
export function credentialWarnings(settings: Settings): string[] {
  return [
    ...(settings['auth.secret.file']
      ? ['each user must add spark.rss.auth.token.file, or RSS_TOKEN, from "shoal token"']
      : []),
    ...(settings['tls.mutual']
      ? ['for mutual TLS, add spark.rss.tls.cert.file and spark.rss.tls.key.file']
      : []),
  ];
}

/** The addresses that suit a master's own settings, but not an executor on another host. */
export function addressWarnings(addresses: readonly Address[]): string[] {
  return addresses.flatMap((address) => {
    const problem = addressProblem(address);
    if (!problem) return [];
    return `the master's address, ${formatAddress(address)}, ${problem}: give another with --master`;
  });
}

function addressProblem({ host, port }: Address): string | undefined {
  if (port === 0) return 'does not say which port the master picked';
  if (/^[0.:]+$/.test(host)) return 'is a wildcard, which executors on other hosts cannot use';
  if (isLoopback(host) || /(^|\.)localhost\.?$/i.test(host))
    return 'is loopback, which executors on other hosts cannot use';
  return undefined;
}
