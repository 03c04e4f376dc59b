import { on, once } from 'node:events';
import { readFileSync, statfsSync } from 'node:fs';
import { join } from 'node:path';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { expect, onTestFinished, test } from 'vitest';
import { WebSocket } from 'ws';
import type { ReplyName, Method } from '#common/control/channel';
import type { Message, Overview } from '#common/protocol/messages';
import type { ClusterOptions } from '#daemon/local/process-cluster';
import { expectFailure, readRecords, writeMap } from '../sdk/fixture.ts';
import { rest, roundTrip, startSecure } from '../security/fixture.ts';
import { restartMaster, restartWorker } from '../support/cluster.ts';
import { HOT, RECORD_BYTES, skewedShuffle } from './fixture.ts';

async function start(options?: ClusterOptions) {
  const secure = await startSecure(options);
  const { cluster, secret } = secure;
  const admin = secret.token('root', { admin: true });
  const send = (route: string, body?: object, token = admin): Promise<Response> => {
    const [method, path] = route.split(' ');
    return rest(cluster.master, `/api/v1${path}`, token, { method, body: JSON.stringify(body) });
  };
  /** `M` is the call whose reply it gives. */
  const api = async <M extends Method>(
    route: string,
    body?: object,
    token?: string,
  ): Promise<Message<ReplyName<M>>> => {
    const response = await send(route, body, token);
    const text = await response.text();
    expect(response.status, `${route}: ${text}`).toBe(200);
    return JSON.parse(text) as Message<ReplyName<M>>;
  };
  const refusal = async (route: string, body?: object): Promise<string> => {
    const response = await send(route, body);
    return `${response.status} ${((await response.json()) as Error).message}`;
  };
  const printed = async (...args: string[]): Promise<string> => {
    const { code, stdout, stderr } = await secure.command(args);
    expect(code, stderr).toBe(0);
    return stdout;
  };
  const healed = () =>
    expect
      .poll(async () => (await api<'GetOverview'>('GET /cluster')).problems.filter(({ worker }) => worker))
      .toEqual([]);
  return { ...secure, healed, api, refusal, printed, admin };
}

test('every reply is as the OpenAPI document says, and the commands print the same', async () => {
  const { cluster, secret, join: joinAs, api, printed } = await start();
  const shuffle = (await skewedShuffle(await joinAs('alice', { origin: { engine: 'Spark' } }))).handle.id;
  const { workers } = await api<'ListWorkers'>('GET /workers');
  const { applications } = await api<'ListApplications'>('GET /applications');
  const ids: Record<string, string> = {
    workers: workers[0]!.id,
    applications: applications[0]!.key,
    history: applications[0]!.key,
    shuffles: shuffle,
    settings: 'rss.worker.repair.rate',
  };
  const bodies: Record<string, object> = {
    quotas: { user: 'bob', limits: { bytes: 1 } },
    settings: { value: '1m' },
    'log-levels': { levels: 'warn' },
    revocations: { token: 'f'.repeat(32) },
  };

  type Document = {
    paths: Record<
      string,
      Record<string, { responses: Record<string, { content?: Record<string, { schema: object }> }> }>
    >;
    components: object;
  };
  const { paths, components } = (await (
    await rest(cluster.master, '/api/v1/openapi.json')
  ).json()) as Document;
  const ajv = new Ajv2020({ strict: false });
  const operations = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, { responses }]) => ({
      path: path.slice('/api/v1'.length),
      method,
      schema: responses[200]?.content?.['application/json']!.schema,
    })),
  );
  expect(
    operations
      .filter(({ schema }) => !schema)
      .map(({ path }) => path)
      .sort(),
  ).toEqual(['/live', '/status']);

  await expect
    .poll(async () => (await api<'InspectShuffle'>(`GET /shuffles/${shuffle}`)).shuffle!.storedBytes)
    .toBeGreaterThan(2 * 3 * 102 * RECORD_BYTES);
  const sameAs = {
    masters: '/masters',
    settings: '/settings?limit=1000',
    [`locations ${shuffle}`]: `/shuffles/${shuffle}/locations`,
    [`partitions ${shuffle}`]: `/shuffles/${shuffle}/partitions`,
    [`hotspots ${shuffle}`]: `/shuffles/${shuffle}/hotspots`,
    events: '/events',
  };
  for (const [args, path] of Object.entries(sameAs))
    expect(JSON.parse(await printed('list', ...args.split(' '), '--json')), args).toEqual(
      await api(`GET ${path}`),
    );
  expect(await printed('show', 'shuffle', shuffle)).toMatch(
    /orders +job of alice +writing +3\/4[^]*Skewed\. Partition 37 has 2\.3 MiB before compression, 40\.0 times the median[^]*\n37 /,
  );

  // What removes things goes last, and the shuffle before its application.
  const ends = ({ method, path }: (typeof operations)[number]): number =>
    Number(method === 'delete') + Number(method === 'delete' && path.includes('applications'));
  for (const { path, method, schema } of operations
    // Signing in and out needs a provider, and has tests of its own.
    .filter((one) => one.method === 'get' || !/^\/(sign-in|session)/.test(one.path))
    // Only a lost worker can be forgotten.
    .filter((one) => one.schema && !one.path.endsWith('/forget'))
    .sort((a, b) => ends(a) - ends(b))) {
    const kind = path.split('/')[1]!;
    const reply = await api(
      `${method.toUpperCase()} ${path.replace(/\{\w+\}/, ids[kind]!)}`,
      method === 'put' || method === 'post' ? bodies[kind] : undefined,
      path.endsWith('/keys') ? secret.token('alice') : undefined,
    );
    expect(ajv.validate({ ...schema, components }, reply), `${method} ${path}: ${ajv.errorsText()}`).toBe(
      true,
    );
  }
});

test("lists are paged, sorted and searched, and show a user only that user's", async () => {
  const { secret, join: joinAs, api, refusal, command } = await start({ workers: 1 });
  const [alice, bob] = [await joinAs('alice'), await joinAs('bob')];
  for (let index = 1; index <= 12; index++)
    await alice.createShuffle({ name: `stage ${index}`, partitions: 20 - index });
  await bob.createShuffle({ name: 'of bob', partitions: 1 });
  const names = async (query: string, token?: string): Promise<unknown[]> => {
    const { shuffles, total } = await api<'ListShuffleStatuses'>(`GET /shuffles?${query}`, undefined, token);
    return [total, ...shuffles.map(({ name }) => name)];
  };
  expect(await names('limit=2')).toEqual([13, 'of bob', 'stage 12']);
  expect(await names('offset=11')).toEqual([13, 'stage 2', 'stage 1']);
  expect(await names('offset=99')).toEqual([13]);
  expect(await names('sort=name&offset=9&limit=2')).toEqual([13, 'stage 9', 'stage 10']);
  expect(await names('sort=partitions&order=desc&search=STAGE+1')).toEqual([
    4,
    'stage 1',
    'stage 10',
    'stage 11',
    'stage 12',
  ]);
  expect(await names('', secret.token('bob'))).toEqual([1, 'of bob']);
  const [, ofAlice] = (await api<'ListApplications'>('GET /applications')).applications;
  expect(await names(`application=${ofAlice!.key}`, secret.token('bob'))).toEqual([0]);
  expect(await api('GET /cluster', undefined, secret.token('bob'))).toMatchObject({
    user: 'bob',
    admin: false,
    shuffles: 1,
  });

  expect(await refusal('GET /shuffles?limit=1001')).toMatch(/^400 .*limit must be <= 1000/);
  expect(await refusal('GET /shuffles?limit=many')).toMatch(/^400 .*limit must be integer/);
  expect(await refusal('GET /shuffles?page=2')).toMatch(/^400 .*page/);
  expect(await refusal('GET /shuffles?sort=size')).toMatch(/^400 .*storedBytes/);
  expect(await refusal('DELETE /shuffles/nothing')).toMatch(/^404 shuffle nothing is not known/);
  expect(await refusal('GET /nothing')).toMatch(/^404 .*openapi\.json/);
  expect(await command(['list', 'shuffles', '--application', alice.id, '--limit', '1'])).toMatchObject({
    stdout: expect.stringMatching(/^SHUFFLE.*\n\S+ +stage 12 .*\n$/),
    stderr: 'shoal: 11 more follow: use --offset 1\n',
  });
});

test('partition sizes are the same while a worker is dead, and from the index after a restart', async () => {
  const { cluster, join: joinAs, api } = await start();
  const shuffle = await skewedShuffle(await joinAs('alice'));
  const path = `/shuffles/${shuffle.handle.id}`;
  const before = await api<'InspectShuffle'>(`GET ${path}`);
  expect(before).toMatchObject({
    emptyPartitions: 1,
    silentLocations: 0,
    shuffle: { finishedMaps: 3, state: 'writing' },
  });
  expect(before.medianBytes / (3 * RECORD_BYTES)).toBeCloseTo(1, 1);
  const { partitions } = await api<'ListPartitions'>(`GET ${path}/partitions?sort=bytes&order=desc&limit=1`);
  expect(partitions[0]!.partition).toBe(HOT.partition);
  expect(partitions[0]!.bytes / before.medianBytes).toBeCloseTo(HOT.records, 0);

  await shuffle.sync();
  await cluster.workers[0]!.kill();
  await expect
    .poll(() => api(`GET ${path}`))
    .toMatchObject({ peaks: before.peaks, locationsShort: before.locations });
  await cluster.workers[1]!.kill();
  await expect
    .poll(() => api(`GET ${path}`))
    .toMatchObject({ largest: [], silentLocations: before.locations });
  await cluster.startWorker(0);
  expect(await api(`GET ${path}`)).toMatchObject({ peaks: before.peaks, silentLocations: 0 });
  expect((await api<'GetOverview'>('GET /cluster')).problems.map(({ message }) => message)).toContain(
    `Worker ${cluster.workers[1]!.address} is unreachable`,
  );
});

test('an excluded worker loses running shuffles and gets no new ones, through restarts, until it is included', async () => {
  const { cluster, join: joinAs, api, printed, refusal, healed } = await start({ workers: 3 });
  const app = await joinAs('alice');
  const running = await app.createShuffle({ maps: 2, partitions: 12 });
  const rows = Array.from({ length: 12 }, (_, partition) => [partition, 'a record'] as const);
  await writeMap(running, 0, rows);
  const { id } = await api<'Exclude'>(`POST /workers/${cluster.workers[0]!.address}/exclude`);
  const openOnIt = async (shuffle: string): Promise<number> => {
    const { locations } = await api<'ListLocations'>(`GET /shuffles/${shuffle}/locations?search=${id}`);
    return locations.filter(({ sealed }) => !sealed).length;
  };
  const placedOnIt = async (): Promise<number> =>
    openOnIt((await app.createShuffle({ partitions: 12 })).handle.id);
  await writeMap(running, 1, rows);
  expect([await openOnIt(running.handle.id), await placedOnIt()]).toEqual([0, 0]);
  expect(await readRecords(running)).toHaveLength(24);

  await restartMaster(cluster);
  await restartWorker(cluster, 0, 'SIGTERM');
  expect([(await api<'GetWorker'>(`GET /workers/${id}`)).state, await placedOnIt()]).toEqual(['excluded', 0]);
  expect(await printed('include', id)).toBe(`Worker ${id} is active.\n`);
  expect(await placedOnIt()).toBeGreaterThan(0);
  expect(await refusal('POST /workers/nobody/exclude')).toMatch(/^404 there is no worker "nobody"/);

  await healed();
  await expect.poll(() => api(`POST /workers/${id}/decommission`)).toMatchObject({ done: true });
  expect(await cluster.workers[0]!.exited()).toEqual({ code: 0, signal: null });
  expect(await readRecords(running)).toHaveLength(24);
  expect(await printed('list', 'events')).toMatch(
    /worker decommissioned[^]*decommissioning a worker[^]*worker included/,
  );
  expect(readFileSync(join(cluster.directory, 'master', 'audit.log'), 'utf8')).toMatch(
    /"user":"root","action":"Exclude"/,
  );

  await printed('remove', 'shuffle', running.handle.id);
  await expectFailure(() => running.status(), 'NOT_FOUND');
  await printed('remove', 'application', app.id);
  await expectFailure(() => app.shuffles(), 'NOT_FOUND');
});

test('including a worker calls off its decommission, which a watcher does not begin again', async () => {
  const {
    cluster,
    join: joinAs,
    api,
    command,
  } = await start({ workers: 3, config: { 'rss.worker.repair.rate': '1k' } });
  await skewedShuffle(await joinAs('alice'));
  const { address } = cluster.workers[0]!;
  const watching = command(['decommission', address]);
  await expect.poll(() => api(`GET /workers/${address}`)).toMatchObject({ state: 'decommissioning' });
  await api(`POST /workers/${address}/include`);
  expect(await watching).toMatchObject({ code: 1, stderr: expect.stringContaining('was called off') });
  expect(await api(`GET /workers/${address}`)).toMatchObject({ state: 'active' });
});

test('dynamic settings and log levels take effect at once, and outlast restarts', async () => {
  const config = { 'rss.worker.flush.maxAge': '50ms', 'rss.disk.check.interval': '100ms' };
  const { cluster, join: joinAs, api, refusal, printed, healed } = await start({ workers: 1, config });
  const app = await joinAs('alice');
  expect(await printed('log-level', 'worker.storage.*=debug', 'master.workers=error')).toMatch(
    /^worker\.storage\.flush +debug\n/m,
  );
  expect(await printed('set', 'quota.application.shuffles=1')).toMatch(
    /rss\.quota\.application\.shuffles +1 +live/,
  );
  await restartMaster(cluster);
  const worker = await restartWorker(cluster, 0, 'SIGTERM');
  await writeMap(await app.createShuffle({ maps: 1, partitions: 1 }), 0, [[0, 'a record']]);
  await expect.poll(() => worker.log).toMatch(/"level":"debug".*"module":"worker\.storage\.flush"/);
  expect(worker.log).not.toMatch(/"level":"debug".*"module":"worker\.(control|server)"/);
  expect(cluster.master.log).not.toContain('worker registered');
  expect(await printed('list', 'events')).toContain('worker registered');
  await expectFailure(() => roundTrip(app), 'LIMIT_EXCEEDED');
  expect(await api('DELETE /settings/rss.quota.application.shuffles')).toMatchObject({
    value: 'unlimited',
    source: 'default',
  });
  expect(await roundTrip(app)).toEqual(['a record']);

  const { blocks, bsize } = statfsSync(cluster.directory);
  const value = `${blocks * bsize - 1}b`;
  await api('PUT /settings/rss.disk.space.safe.watermark.size', { value });
  await expect.poll(() => printed('overview')).toMatch(/critical .* is full: .*watermark/);
  expect(await api(`GET /settings?worker=${worker.address}&search=watermark`)).toMatchObject({
    settings: [{ value, source: 'live' }],
  });
  await printed('set', 'rss.disk.space.safe.watermark.size', '--reset');
  await healed();

  await api('PUT /settings/rss.worker.timeout', { value: '4s' });
  await worker.kill();
  expect(await refusal('PUT /settings/rss.worker.timeout', { value: '1s' })).toMatch(/^400 .*from 4s/);
  expect(await refusal('PUT /settings/rss.master.port', { value: 1 })).toMatch(/^400 .*only at the start/);
  expect(await refusal('PUT /settings/rss.worker.timeot', { value: '9s' })).toMatch(
    /^404 .*nearest is rss.worker.timeout/,
  );
  expect(await refusal('PUT /log-levels', { levels: 'worker.disk=debug' })).toMatch(
    /^400 .*matches a module/,
  );
  await expect
    .poll(() => api(`GET /workers/${worker.address}`))
    .toMatchObject({ state: 'lost', vitals: null });
});

test('the WebSocket publishes rates until its token expires, and refuses strangers and other sites', async () => {
  const {
    cluster,
    secret,
    join: joinAs,
    admin,
  } = await start({ config: { 'rss.http.live.interval': '100ms' } });
  const open = (token: string, origin?: string): WebSocket => {
    const socket = new WebSocket(`${cluster.master.httpUrl}/api/v1/live`, ['shoal', `bearer.${token}`], {
      origin,
    });
    onTestFinished(() => socket.terminate());
    return socket;
  };
  await expect(once(open('wrong'), 'open')).rejects.toThrow('401');
  await expect(once(open(admin, 'https://other.example'), 'open')).rejects.toThrow('403');

  const socket = open(admin);
  const messages = on(socket, 'message');
  await skewedShuffle(await joinAs('alice'));
  const heard: Overview[] = [];
  for await (const [data] of messages) {
    heard.push(JSON.parse(String(data)) as Overview);
    if (heard.length > 1 && heard.at(-1)!.now!.pushRate > 0) break;
  }
  expect(socket.protocol).toBe('shoal');
  expect(heard.map(({ history }) => history.length > 0).lastIndexOf(true)).toBe(0);

  const [code, reason] = (await once(open(secret.token('bob', { lifeMs: 3000 })), 'close')) as [
    number,
    Buffer,
  ];
  expect([code, String(reason)]).toEqual([1008, 'UNAUTHENTICATED']);
  expect(await cluster.master.kill('SIGTERM')).toEqual({ code: 0, signal: null });
});
