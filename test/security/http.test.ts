import { once } from 'node:events';
import { type IncomingMessage, request } from 'node:http';
import { text } from 'node:stream/consumers';
import { expect, it } from 'vitest';
import type { DaemonProcess } from '#daemon/local/daemon-process';
import { startCluster } from '../support/cluster.ts';
import { rest, startSecure } from './fixture.ts';

/** With headers that `fetch` keeps for itself. */
async function send(
  daemon: DaemonProcess,
  headers: Record<string, string>,
  method = 'GET',
): Promise<IncomingMessage> {
  const sent = request(`${daemon.httpUrl}/api/v1/status`, { method, headers, agent: false }).end();
  return ((await once(sent, 'response')) as [IncomingMessage])[0].resume();
}

it('refuses cross-site and rebound-host requests on an open daemon', async () => {
  const cluster = await startCluster({ workers: 1 });
  for (const daemon of [cluster.master, cluster.workers[0]!]) {
    const cases: [Record<string, string>, number][] = [
      [{}, 200],
      [{ host: 'localhost:1234' }, 200],
      [{ host: '[::1]:1234' }, 200],
      [{ origin: daemon.httpUrl }, 200],
      [{ 'sec-fetch-site': 'cross-site', 'sec-fetch-dest': 'document' }, 200],
      [{ host: 'rebound.example', 'sec-fetch-site': 'same-origin' }, 403],
      [{ host: '127.0.0.1.rebound.example' }, 403],
      [{ origin: 'https://other.example' }, 403],
      [{ origin: 'http://127.0.0.1:1' }, 403],
      [{ origin: 'null' }, 403],
      [{ 'sec-fetch-site': 'cross-site', 'sec-fetch-dest': 'script' }, 403],
      [{ 'sec-fetch-site': 'same-site', 'sec-fetch-dest': 'iframe' }, 403],
    ];
    for (const [headers, status] of cases) {
      const response = await send(daemon, headers);
      expect(
        [response.statusCode, response.headers['access-control-allow-origin']],
        JSON.stringify(headers),
      ).toEqual([status, undefined]);
    }
  }
});

it('allows the listed origins, whose preflights carry no token', async () => {
  const origin = 'https://board.example';
  const { cluster, secret } = await startSecure({
    workers: 0,
    config: { 'rss.http.cors.origins': `${origin}/` },
  });
  const preflight = await send(cluster.master, { origin, 'access-control-request-method': 'GET' }, 'OPTIONS');
  expect([preflight.statusCode, preflight.headers['access-control-allow-origin']]).toEqual([204, origin]);
  const authorization = `Bearer ${secret.token('alice')}`;
  expect((await send(cluster.master, { origin, authorization })).statusCode).toBe(200);
  expect((await send(cluster.master, { origin: 'https://other.example', authorization })).statusCode).toBe(
    403,
  );
});

it('closes health and metrics when told to', async () => {
  const config = { 'rss.http.health.open': false, 'rss.http.metrics.open': false };
  const { cluster, secret } = await startSecure({ workers: 0, config });
  for (const path of ['/healthz', '/readyz', '/metrics', '/metrics/prometheus/']) {
    expect((await rest(cluster.master, path)).status).toBe(401);
    expect((await rest(cluster.master, path, secret.token('prometheus'))).status).toBe(200);
  }
});

it('names what is wrong with a body', async () => {
  const { master } = await startCluster({ workers: 0 });
  const put = async (body: string): Promise<string> => {
    const response = await rest(master, '/api/v1/quotas', undefined, { method: 'PUT', body });
    return `${response.status} ${await response.text()}`;
  };
  expect(await put(JSON.stringify({ user: 'x'.repeat(70_000) }))).toMatch(
    /^413 .*LIMIT_EXCEEDED.*65536 bytes/,
  );
  expect(await put('{"user":"a","limits":{"bytes":-1}}')).toMatch(/^400 .*bytes must be >= 0/);
  expect(await put('{"user":"a","limits":{"byte":1}}')).toMatch(/^400 .*additional properties/);
});

it("serves a client that offers HTTP/2 as an upgrade, as Java's does", async () => {
  const { master } = await startCluster({ workers: 0 });
  const headers = { connection: 'Upgrade', upgrade: 'h2c', 'content-type': 'application/json' };
  const sent = request(`${master.httpUrl}/api/v1/log-levels`, { method: 'PUT', headers }).end(
    '{"levels":"warn"}',
  );
  expect(await text(((await once(sent, 'response')) as [IncomingMessage])[0])).toContain('"levels":"*=warn"');
});

it('limits the rate of requests', async () => {
  const { master } = await startCluster({ workers: 0, config: { 'rss.limit.http.requestsPerSecond': 2 } });
  const replies = await Promise.all(Array.from({ length: 100 }, () => rest(master, '/healthz')));
  expect(await replies.find(({ status }) => status === 429)?.text()).toContain(
    'rss.limit.http.requestsPerSecond',
  );
});
