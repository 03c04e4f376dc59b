import { hostname } from 'node:os';
import { formatAddress, isLoopback } from '#common/address';
import type { DaemonContext } from '#common/daemon';
import type { Settings } from '#common/settings/keys';

/** Gives the URL of an application's page, for a client that dialled this `HOST:PORT`. It is empty while no HTTP is served. */
export type ConsoleLink = (application: string, dialled: string | undefined) => string;

interface OwnHosts {
  /** This is the master's host in the list of masters. */
  readonly listed: string;
  /** This is the IP address that it listens on. */
  readonly bound: string;
}

export function consoleLink(
  settings: Settings,
  { tls, httpPort }: Pick<DaemonContext, 'tls' | 'httpPort'>,
  own: OwnHosts,
): ConsoleLink {
  const publicUrl = settings['http.publicUrl'];
  if (publicUrl) return (application) => `${publicUrl}#/applications/${application}`;
  const known = settings['advertise.host'] ?? hostForEveryone(settings, own);
  return (application, dialled) => {
    const port = httpPort?.();
    if (!port) return '';
    const host = known ?? hostDialled(settings, dialled) ?? hostname();
    return `${tls ? 'https' : 'http'}://${formatAddress({ host, port })}/#/applications/${application}`;
  };
}

/** A master that listens everywhere, and knows itself only by a local name, has none. */
function hostForEveryone(settings: Settings, { listed, bound }: OwnHosts): string | undefined {
  if (!isWildcard(listed) && !isLoopback(listed) && listed !== 'localhost') return listed;
  return isWildcard(bound) ? undefined : (settings['bind.host'] ?? listed);
}

/** A client that checks certificates against a shared name sends that name, which leads nowhere. */
function hostDialled(settings: Settings, dialled = ''): string | undefined {
  const [, ipv6, host = ipv6] = /^(?:\[([\da-f:.]+)\]|([\w.-]+))(?::\d+)?$/i.exec(dialled) ?? [];
  return host === undefined || isWildcard(host) || host === settings['tls.serverName'] ? undefined : host;
}

function isWildcard(host: string): boolean {
  return /^[0.:]+$/.test(host);
}
