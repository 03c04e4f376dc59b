// Every RPC, frame type and route, against every kind of credential. A new endpoint fails here until it is listed.
import { fastify } from 'fastify';
import protobuf from 'protobufjs';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import type { ControlChannel, Method } from '#common/control/channel';
import { openGrpcChannel } from '#common/control/grpc-channel';
import type { Daemon } from '#common/daemon';
import { FrameType, type RequestName, REQUESTS } from '#common/data/frame';
import { descriptor, METHODS } from '#common/protocol/generated/descriptor';
import { decode, encode } from '#common/protocol/messages';
import { systemRandom } from '#common/runtime/random';
import { defaultSettings } from '#common/settings/load';
import { addRoutes } from '#daemon/http/routes';
import { provenChannel } from '#worker/control/proven-channel';
import { Secret } from '../support/credentials.ts';
import { masterClient } from '../support/master-client.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';
import { packBatch } from '../wire/batches.ts';
import { WorkerConnection } from '../wire/transport.ts';
import { rest, startSecure } from './fixture.ts';

const ATTEMPT = 'a'.repeat(32);
const NO_ATTEMPTS = { digest: 'e3b0c44298fc1c149afbf4c8996fb924', attempts: Buffer.alloc(0) };
const STRANGERS = ['none', 'wrong', 'expired'] as const;

/** `application` and `pass` are alice's. Bob is the other tenant. */
type Who =
  (typeof STRANGERS)[number] | 'bob' | "bob's application" | 'alice' | 'application' | 'admin' | 'daemon';

const OWNER: Who[] = ['alice', 'application'];
const USERS: Who[] = ['alice', 'bob', 'admin'];
const EVERYONE: Who[] = [...STRANGERS, ...USERS, 'application', "bob's application", 'daemon'];

/** Who gets past the guard. Every other caller with a valid credential is denied. */
const RPCS: Record<Method | 'Attach', Who[]> = {
  JoinApplication: USERS,
  RenewApplication: OWNER,
  GetLease: OWNER,
  DeleteApplication: [...OWNER, 'admin'],
  ListShuffles: OWNER,
  CreateShuffle: OWNER,
  OpenShuffle: OWNER,
  WatchShuffle: OWNER,
  SealShuffle: OWNER,
  Revive: OWNER,
  Commit: OWNER,
  CommitMany: OWNER,
  ReportProgress: OWNER,
  Verify: OWNER,
  SyncShuffle: OWNER,
  DeleteShuffle: [...OWNER, 'admin'],
  GetStatus: USERS,
  GetOverview: USERS,
  ListEvents: ['admin'],
  ListActs: ['admin'],
  ListHistory: USERS,
  GetJob: USERS,
  ListWorkers: USERS,
  ListDirectories: USERS,
  GetWorker: USERS,
  Exclude: ['admin'],
  Include: ['admin'],
  Decommission: ['admin'],
  ForgetWorker: ['admin'],
  ListApplications: USERS,
  GetApplication: [...OWNER, 'admin'],
  ListShuffleStatuses: USERS,
  InspectShuffle: [...OWNER, 'admin'],
  ListLocations: [...OWNER, 'admin'],
  ListPartitions: [...OWNER, 'admin'],
  ListHotPartitions: [...OWNER, 'admin'],
  ListHeavyKeys: OWNER,
  ListQuotas: USERS,
  SetQuota: ['admin'],
  ListSettings: ['admin'],
  SetSetting: ['admin'],
  ReplaceMember: ['daemon'],
  Attach: ['daemon'],
  BeginOidc: EVERYONE,
  SignIn: EVERYONE,
  SignOut: USERS,
  GetHolder: USERS,
  RevokeToken: ['admin'],
  ListRevocations: ['admin'],
};

/** Workers take passes and other workers' proofs. A cursor belongs to its connection, so naming one is harmless. */
const ANY_PEER: Who[] = ['application', "bob's application", 'daemon'];
const FRAMES: Record<RequestName, Who[]> = {
  authenticate: ANY_PEER,
  ping: ANY_PEER,
  push: ['application'],
  replicate: ['daemon'],
  discard: ['application'],
  manifests: ['application'],
  fetch: ['application'],
  export: ['daemon'],
  next: ANY_PEER,
  closeCursor: ANY_PEER,
};

const ROUTES: Record<string, { master: Who[] | 'open'; worker?: Who[] | 'open' }> = {
  'GET /healthz': { master: 'open', worker: 'open' },
  'GET /readyz': { master: 'open', worker: 'open' },
  'GET /metrics': { master: 'open', worker: 'open' },
  'GET /metrics/prometheus': { master: 'open', worker: 'open' },
  'GET /api/v1/status': { master: USERS, worker: ['admin'] },
  'GET /': { master: 'open' },
  'GET /console.js': { master: 'open' },
  'GET /console.css': { master: 'open' },
  'GET /icon.svg': { master: 'open' },
  'GET /api/v1/openapi.json': { master: 'open' },
  'GET /api/v1/live': { master: USERS },
  'GET /api/v1/cluster': { master: USERS },
  'GET /api/v1/masters': { master: USERS },
  'GET /api/v1/events': { master: ['admin'] },
  'GET /api/v1/acts': { master: ['admin'] },
  'GET /api/v1/history': { master: USERS },
  'GET /api/v1/history/:key': { master: USERS },
  'GET /api/v1/workers': { master: USERS },
  'GET /api/v1/workers/:id': { master: USERS },
  'POST /api/v1/workers/:id/exclude': { master: ['admin'] },
  'POST /api/v1/workers/:id/include': { master: ['admin'] },
  'POST /api/v1/workers/:id/decommission': { master: ['admin'] },
  'POST /api/v1/workers/:id/forget': { master: ['admin'] },
  'GET /api/v1/directories': { master: USERS },
  'GET /api/v1/applications': { master: USERS },
  'GET /api/v1/applications/:key': { master: ['alice', 'admin'] },
  'DELETE /api/v1/applications/:key': { master: ['alice', 'admin'] },
  'GET /api/v1/shuffles': { master: USERS },
  'GET /api/v1/shuffles/:id': { master: ['alice', 'admin'] },
  'GET /api/v1/shuffles/:id/partitions': { master: ['alice', 'admin'] },
  'GET /api/v1/shuffles/:id/hotspots': { master: ['alice', 'admin'] },
  'GET /api/v1/shuffles/:id/keys': { master: ['alice'] },
  'GET /api/v1/shuffles/:id/locations': { master: ['alice', 'admin'] },
  'DELETE /api/v1/shuffles/:id': { master: ['alice', 'admin'] },
  'GET /api/v1/quotas': { master: USERS },
  'PUT /api/v1/quotas': { master: ['admin'] },
  'GET /api/v1/settings': { master: ['admin'] },
  'PUT /api/v1/settings/:key': { master: ['admin'] },
  'DELETE /api/v1/settings/:key': { master: ['admin'] },
  'GET /api/v1/log-levels': { master: ['admin'] },
  'PUT /api/v1/log-levels': { master: ['admin'] },
  'GET /api/v1/prometheus/targets': { master: USERS },
  'GET /api/v1/sign-in': { master: 'open' },
  'POST /api/v1/sign-in/oidc': { master: 'open' },
  'POST /api/v1/sign-in/token': { master: 'open' },
  'POST /api/v1/session': { master: 'open' },
  'GET /api/v1/session': { master: USERS },
  'DELETE /api/v1/session': { master: USERS },
  'GET /api/v1/revocations': { master: ['admin'] },
  'POST /api/v1/revocations': { master: ['admin'] },
};

describe('the table lists every', () => {
  it('RPC', () => {
    const { methods } = protobuf.Root.fromJSON(descriptor).lookupService('shoal.v1.Master');
    expect(Object.keys(RPCS).sort()).toEqual(Object.keys(methods).sort());
  });

  it('frame type', () => {
    expect([...Object.keys(FRAMES), 'hello', 'reply', 'failure'].sort()).toEqual(
      Object.keys(FrameType).sort(),
    );
  });

  it.each(['master', 'worker'] as const)('route of a %s', async (role) => {
    const app = fastify({ exposeHeadRoutes: false });
    const routes: string[] = [];
    app.addHook('onRoute', ({ method, url }) => void routes.push(`${String(method)} ${url}`));
    const daemon = { callsAs: role === 'master' ? vi.fn() : undefined } as unknown as Daemon;
    const { signal } = new AbortController();
    await addRoutes(app, daemon, {
      settings: defaultSettings(),
      keyring: undefined,
      registry: undefined,
      signal,
    });
    expect(routes.sort()).toEqual(
      Object.keys(ROUTES)
        .filter((route) => ROUTES[route]![role])
        .sort(),
    );
  });
});

/** A cluster with two tenants. `fresh` gives alice an application and a shuffle that no earlier call has touched. */
async function stage() {
  const { cluster, secret } = await startSecure({ workers: 1 });
  const other = new Secret(temporaryFolder());
  const as = (token: string) => {
    const master = masterClient(cluster.address, 30_000, token);
    onTestFinished(() => master.close());
    return master;
  };
  const [alice, bob] = [as(secret.token('alice')), as(secret.token('bob'))];
  const bobs = await bob.call('JoinApplication', { id: 'job', name: 'of bob' });
  const fresh = async () => {
    const lease = await alice.call('JoinApplication', { id: systemRandom.hex(4), name: 'of alice' });
    const { application } = lease;
    const shape = { application, token: 't', partitions: 1, maps: 1, copies: 1, minCopies: 1 };
    const opened = await alice.call('CreateShuffle', shape);
    const bearers: Record<Who, string | undefined> = {
      none: undefined,
      wrong: other.token('alice', { admin: true }),
      expired: secret.token('alice', { admin: true, lifeMs: -1000 }),
      bob: secret.token('bob'),
      "bob's application": bobs.credential,
      alice: secret.token('alice'),
      application: lease.credential,
      admin: secret.token('root', { admin: true }),
      daemon: secret.keyring.ticket(),
    };
    return {
      lease,
      shape,
      shuffle: opened.shape!.id,
      endpoint: opened.layout!.locations[0]!.copies[0]!,
      bearers,
    };
  };
  const { bearers } = await fresh();
  const [host, port] = cluster.address.split(':');
  const channel = openGrpcChannel([{ host: host!, port: Number(port) }]);
  onTestFinished(() => channel.close());
  return { cluster, secret, other, bobs, fresh, channel, everyone: Object.keys(bearers) as Who[] };
}

/** A call that got past the guard may still fail for its own reasons. */
function verdictOf(call: Promise<unknown>): Promise<string> {
  return call.then(
    () => 'admitted',
    ({ code }: { code?: string }) =>
      ['UNSUPPORTED', 'CONFLICT', 'CLOSED', 'NOT_FOUND'].includes(code!) ? 'admitted' : String(code),
  );
}

/** `known` are those whose credential is of a kind for this door at all. */
function expected(everyone: Who[], admitted: Who[], known: Who[]): Record<string, string> {
  const refusal = (who: Who): string => (known.includes(who) ? 'PERMISSION_DENIED' : 'UNAUTHENTICATED');
  return Object.fromEntries(everyone.map((who) => [who, admitted.includes(who) ? 'admitted' : refusal(who)]));
}

function attach(channel: ControlChannel, credential?: string): Promise<void> {
  return new Promise((resolve, reject) => {
    const message = (bytes: Uint8Array): void => {
      if (decode('Command', bytes).welcome) resolve();
      else reject(new Error('it was challenged, and had no answer'));
      link.close();
    };
    const link = channel.attach({ message, closed: reject }, credential);
    const registration = {
      cluster: 'default',
      worker: 'f'.repeat(16),
      host: '127.0.0.1',
      pushPort: 1,
      fetchPort: 1,
    };
    link.send(encode('WorkerMessage', { registration }));
  });
}

it('guards every RPC', async () => {
  const { secret, fresh, channel, everyone } = await stage();
  const known = everyone.filter((who) => !(STRANGERS as readonly Who[]).includes(who));
  let scene = await fresh();
  for (const [name, admitted] of Object.entries(RPCS)) {
    const verdicts: Record<string, string> = {};
    for (const who of everyone) {
      if (name.startsWith('Delete') || who === everyone[0]) scene = await fresh();
      const { shape, shuffle, bearers } = scene;
      const fields = {
        ...shape,
        shuffle,
        id: 'job',
        name: 'n',
        attempt: ATTEMPT,
        fingerprint: 'f',
        worker: 'nobody',
      };
      const request = name === 'SetQuota' ? { quota: { user: 'carol' } } : fields;
      const call = (): Promise<unknown> => {
        if (name !== 'Attach')
          return channel.call(
            name as Method,
            encode(METHODS[name as Method][0], request),
            30_000,
            undefined,
            bearers[who],
          );
        return who === 'daemon'
          ? attach(provenChannel(channel, secret.keyring, systemRandom))
          : attach(channel, bearers[who]);
      };
      verdicts[who] = await verdictOf(call());
    }
    expect(verdicts, name).toEqual(expected(everyone, admitted, name === 'Attach' ? ['daemon'] : known));
  }
});

it('guards every frame type', async () => {
  const { secret, other, bobs, fresh, everyone } = await stage();
  const { lease, shuffle, endpoint, bearers } = await fresh();
  const claims = { kind: 'pass', user: 'alice', application: lease.application } as const;
  const passes: Record<Who, string | undefined> = {
    ...bearers,
    wrong: other.keyring.sign(claims),
    expired: secret.keyring.sign(claims, -1000),
    "bob's application": bobs.pass,
    application: lease.pass,
  };
  const batch = packBatch({
    attempt: ATTEMPT,
    map: 0,
    partition: 0,
    number: 0,
    records: 0,
    flags: 0,
    raw: Buffer.alloc(0),
  });
  const key = { shuffle, range: 0, epoch: 1, store: endpoint.store };
  const fields = {
    shuffle,
    key,
    attempt: ATTEMPT,
    attempts: NO_ATTEMPTS,
    partitions: { from: 0, to: 1 },
    cursor: 1,
    sections: [{ ...key, sizeBytes: batch.length }],
  };
  for (const [name, admitted] of Object.entries(FRAMES) as [RequestName, Who[]][]) {
    const verdicts: Record<string, string> = {};
    for (const who of everyone) {
      using connection = new WorkerConnection(endpoint.host, endpoint.pushPort);
      const send = (frame: RequestName, message: object, payload?: Buffer): Promise<unknown> =>
        connection.exchange(FrameType[frame], Buffer.from(encode(REQUESTS[frame][0], message)), payload);
      const challenge = `${endpoint.incarnation}/${await connection.nonce()}`;
      const shown =
        who === 'daemon' ? { proof: secret.keyring.prove('data-caller', challenge) } : { pass: passes[who] };
      if (who !== 'none' || name === 'authenticate')
        verdicts[who] = await verdictOf(send('authenticate', shown));
      if (name !== 'authenticate')
        verdicts[who] = await verdictOf(
          send(name, fields, name === 'push' || name === 'replicate' ? batch : undefined),
        );
    }
    expect(verdicts, name).toEqual(expected(everyone, admitted, ANY_PEER));
  }
});

it('guards every route', async () => {
  const { cluster, fresh, everyone } = await stage();
  const VERDICTS: Record<number, string> = { 401: 'UNAUTHENTICATED', 403: 'PERMISSION_DENIED' };
  const BODIES: Record<string, object> = {
    quotas: { user: 'carol' },
    settings: { value: '1m' },
    'log-levels': { levels: '' },
    revocations: { token: 'f'.repeat(32) },
  };
  let scene = await fresh();
  for (const [route, rules] of Object.entries(ROUTES)) {
    const [method, path = ''] = route.split(' ');
    for (const [role, admitted] of Object.entries(rules)) {
      const verdicts: Record<string, string> = {};
      for (const who of everyone) {
        const { lease, bearers, shuffle } = scene;
        const daemon = role === 'master' ? cluster.master : cluster.workers[0]!;
        const kind = path.split('/')[3] ?? '';
        const id = { applications: lease.application, shuffles: shuffle }[kind] ?? 'nothing';
        const body = method === 'PUT' || method === 'POST' ? JSON.stringify(BODIES[kind]) : undefined;
        const response = await rest(daemon, path.replace(/:\w+/, id), bearers[who], { method, body });
        // No such worker or setting, or no WebSocket: it got past the guard.
        const passed = response.ok || (id === 'nothing' && response.status === (kind === 'live' ? 400 : 404));
        const text = await response.text();
        // Sign-in is off here, and only a caller that got past the guard is told so.
        verdicts[who] = passed || response.status === 501 ? 'admitted' : (VERDICTS[response.status] ?? text);
        if (method === 'DELETE' && response.ok) scene = await fresh();
      }
      expect(verdicts, `${route} of a ${role}`).toEqual(
        expected(everyone, admitted === 'open' ? everyone : admitted, USERS),
      );
    }
  }
});

it('takes no replayed ticket or proof', async () => {
  const { secret, fresh, channel } = await stage();
  await expect(attach(channel, secret.keyring.ticket())).rejects.toThrow('it was challenged');

  const { endpoint } = await fresh();
  using first = new WorkerConnection(endpoint.host, endpoint.pushPort);
  using second = new WorkerConnection(endpoint.host, endpoint.pushPort);
  const proof = secret.keyring.prove('data-caller', `${endpoint.incarnation}/${await first.nonce()}`);
  const message = Buffer.from(encode('Authenticate', { proof }));
  await first.exchange(FrameType.authenticate, message);
  await expect(second.exchange(FrameType.authenticate, message)).rejects.toThrow('answers another challenge');
});
