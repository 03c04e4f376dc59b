import websocket, { type WebSocket } from '@fastify/websocket';
import type { FastifyInstance } from 'fastify';
import type { Daemon } from '#common/daemon';
import { ShoalError, toShoalError } from '#common/errors';
import { KIB, MIB } from '#common/protocol/limits';
import { systemClock } from '#common/runtime/clock';
import { ignore, sleep } from '#common/runtime/waiting';
import type { Settings } from '#common/settings/keys';
import { bearerOf } from './bearer.ts';
import { referTo } from './openapi.ts';

const MAX_SOCKETS = 64;
const MAX_UNSENT_BYTES = MIB;
const PING_EVERY_MS = 30_000;
const POLICY_VIOLATION = 1008;

interface LiveParts {
  readonly callsAs: NonNullable<Daemon['callsAs']>;
  readonly settings: Settings;
}

export async function addLiveStatistics(
  app: FastifyInstance,
  { callsAs, settings }: LiveParts,
): Promise<void> {
  await app.register(websocket, {
    // The chosen subprotocol is sent back, so it must never be the token.
    options: { maxPayload: KIB, handleProtocols: (offered) => offered.has('shoal') && 'shoal' },
    preClose(done) {
      for (const socket of this.websocketServer.clients) socket.terminate();
      done();
    },
  });
  // The plugin leaves the socket open when an earlier hook has refused the upgrade.
  app.addHook('onResponse', ({ headers, socket }, _reply, done) => {
    if (headers.upgrade?.toLowerCase() === 'websocket') socket.destroySoon();
    done();
  });
  app.route({
    method: 'GET',
    url: '/api/v1/live',
    schema: {
      operationId: 'watchCluster',
      summary: 'A WebSocket that sends the overview at every rss.http.live.interval',
      description:
        'The first message has the history. While there is no leader, a message is { error: { code, message } }. ' +
        'A browser offers the subprotocols "shoal" and "bearer.TOKEN".',
      response: { 101: referTo(app, 'Overview') },
    },
    preValidation(_request, _reply, done) {
      const full = app.websocketServer.clients.size >= MAX_SOCKETS;
      done(
        full
          ? new ShoalError('UNAVAILABLE', `this master has ${MAX_SOCKETS} live connections open`)
          : undefined,
      );
    },
    handler() {
      throw new ShoalError(
        'INVALID_ARGUMENT',
        'this is a WebSocket: GET /api/v1/cluster gives one of its messages',
      );
    },
    wsHandler(socket, request) {
      publish(socket, callsAs(bearerOf(request)), settings['http.live.interval']).catch(ignore);
    },
  });
}

/** Each message is a call of its own, so a token that expires ends the stream. */
async function publish(
  socket: WebSocket,
  master: ReturnType<LiveParts['callsAs']>,
  intervalMs: number,
): Promise<void> {
  const closed = new AbortController();
  const { signal } = closed;
  let answered = true;
  const pinging = setInterval(() => {
    if (answered) socket.ping();
    else socket.terminate();
    answered = false;
  }, PING_EVERY_MS);
  socket
    .on('pong', () => (answered = true))
    .on('close', () => {
      clearInterval(pinging);
      closed.abort();
    });

  for (
    let history = true;
    socket.bufferedAmount <= MAX_UNSENT_BYTES;
    await sleep(systemClock, intervalMs, signal)
  ) {
    try {
      socket.send(JSON.stringify(await master.call('GetOverview', { history }, { signal })));
      history = false;
    } catch (cause) {
      const { code, message, retryable } = toShoalError(cause);
      socket.send(JSON.stringify({ error: { code, message } }));
      if (!retryable) socket.close(POLICY_VIOLATION, code);
    }
  }
  socket.terminate();
}
