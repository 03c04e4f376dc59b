import { lookup } from 'node:dns/promises';
import { isLoopback } from '../address.ts';
import { messageOf, ShoalError } from '../errors.ts';
import type { Settings } from '../settings/keys.ts';

/** The IP address to listen on for `host`. One beyond loopback needs a secret, or `rss.auth.enabled false`. */
export async function resolveBindHost(host: string, settings: Settings): Promise<string> {
  const { address } = await lookup(host).catch((error: unknown) => {
    throw new ShoalError('INVALID_CONFIG', `cannot listen on ${host}: ${messageOf(error)}`);
  });
  if (!settings['auth.secret.file'] && settings['auth.enabled'] !== false && !isLoopback(address)) {
    throw new ShoalError(
      'INVALID_CONFIG',
      `refusing to listen on ${host} with no authentication, since anyone who reaches it could read and ` +
        'delete shuffle data. Set rss.auth.secret.file to a file from "shoal secret", or set rss.auth.enabled ' +
        'false on a network that you trust',
    );
  }
  return address;
}
