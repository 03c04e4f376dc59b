import { once } from 'node:events';
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import type { Address } from '#common/address';
import type { Tls } from '#common/security/tls';

const PROBE_MS = 3000;

/** Asks a daemon for `/readyz`. With TLS, its certificate must be good for `name`. */
export async function probeReadiness(
  address: Address,
  { tls, token, name = address.host }: { tls: Tls | undefined; token: string | undefined; name?: string },
): Promise<{ ready: boolean; answer: string }> {
  const options = {
    ...address,
    ...tls?.clientOptions(name),
    path: '/readyz',
    agent: false,
    headers: { host: 'localhost', ...(token && { authorization: `Bearer ${token}` }) },
    signal: AbortSignal.timeout(PROBE_MS),
  };
  const [response] = (await once((tls ? https : http).get(options), 'response')) as [IncomingMessage];
  return { ready: response.statusCode === 200, answer: (await text(response)).trim().slice(0, 500) };
}
