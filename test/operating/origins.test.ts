import { connect } from 'shoal';
import { expect, onTestFinished, test } from 'vitest';
import { readMetric } from '#bench/rig/read-metric';
import type {
  ListApplicationsReply,
  ListEventsReply,
  ListShuffleStatusesReply,
} from '#common/protocol/messages';
import { closedAfterTest, expectFailure } from '../sdk/fixture.ts';
import { rest, startSecure } from '../security/fixture.ts';
import { restartMaster } from '../support/cluster.ts';
import { Authority } from '../support/credentials.ts';
import { masterClient } from '../support/master-client.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';

const SPARK = { engine: 'Spark 3.5.1', id: 'application_1700_0042', user: 'Émile' };
const STAGE = { stage: 'Stage 7', callSite: 'groupByKey at Orders.scala:31' };

async function start() {
  const secure = await startSecure({ workers: 1 });
  const { cluster, secret } = secure;
  const get = async <T>(path: string, user = 'root'): Promise<T> => {
    const token = secret.token(user, { admin: user === 'root' });
    return (await rest(cluster.master, `/api/v1/${path}`, token)).json() as Promise<T>;
  };
  const printed = async (...args: string[]): Promise<string> => {
    const { code, stdout, stderr } = await secure.command(args);
    expect(code, stderr).toBe(0);
    return stdout;
  };
  const alice = masterClient(cluster.address, undefined, secret.token('alice'));
  onTestFinished(() => alice.close());
  return {
    ...secure,
    alice,
    get,
    printed,
    applications: (query = '', user?: string) => get<ListApplicationsReply>(`applications?${query}`, user),
    shuffles: (query = '', user?: string) => get<ListShuffleStatusesReply>(`shuffles?${query}`, user),
  };
}

test('a later join replaces an origin or leaves it, and origins outlast a restart', async () => {
  const { cluster, join, applications, shuffles } = await start();
  const origin = async () => (await applications()).applications[0]!.origin;
  const app = await join('alice', { id: 'etl' });
  expect(await origin()).toBeNull();
  await join('alice', { id: 'etl', origin: { engine: SPARK.engine, user: undefined } });
  expect(await origin()).toEqual({ engine: SPARK.engine, id: '', user: '' });
  await join('alice', { id: 'etl', origin: SPARK });
  await join('alice', { id: 'etl' });
  await app.createShuffle({ name: 'orders', partitions: 1, origin: STAGE });
  const found = await app.createShuffle({ name: 'orders', partitions: 1, origin: { stage: 'another' } });
  await found.seal({ maps: 1 });

  await restartMaster(cluster);
  expect(await origin()).toEqual(SPARK);
  expect((await shuffles()).shuffles).toMatchObject([{ origin: STAGE, applicationOrigin: SPARK, maps: 1 }]);
});

test("an engine's id finds an application and its shuffles, page by page, and only for their user", async () => {
  const { secret, join, applications, shuffles, printed, command } = await start();
  const app = await join('alice', { id: 'nightly', origin: SPARK });
  const other = await join('bob', { origin: { engine: 'Flink', id: 'job-9' } });
  for (const name of ['a', 'b', 'c']) {
    await app.createShuffle({ name, partitions: 1, origin: name === 'b' ? STAGE : undefined });
    await other.createShuffle({ name: `${name} of bob`, partitions: 1 });
  }
  const names = async (query: string, user?: string) => {
    const page = await shuffles(query, user);
    return [page.total, ...page.shuffles.map(({ name }) => name)];
  };
  for (const search of ['APPLICATION_1700_0042', 'spark 3.5', 'éMILE', 'Nightly', 'alice']) {
    const query = String(new URLSearchParams({ search }));
    expect(await applications(query), search).toMatchObject({ total: 1, applications: [{ id: 'nightly' }] });
    expect(await names(`${query}&offset=1&limit=1`, 'alice'), search).toEqual([3, 'b']);
    expect(await applications(query, 'bob'), search).toEqual({ total: 0, applications: [] });
    expect(await names(query, 'bob'), search).toEqual([0]);
  }
  for (const search of ['stage+7', 'orders.SCALA']) expect(await names(`search=${search}`)).toEqual([1, 'b']);

  expect(await printed('show', 'application', SPARK.id)).toMatch(
    /\nnightly .* 0 +application_1700_0042 +Émile +Spark 3\.5\.1\n/,
  );
  const listed = await printed('list', 'shuffles', '--application', SPARK.id);
  expect(listed).toMatch(/ b .* application_1700_0042 +Stage 7 +groupByKey at Orders\.scala:31\n/);
  expect(listed).not.toContain('bob');
  expect(await command(['show', 'application', SPARK.id], secret.token('bob'))).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('there is no application'),
  });

  // Anyone can claim an id, so a claim must not decide what an admin removes.
  await join('bob', { id: SPARK.id });
  expect(await command(['remove', 'application', SPARK.id])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('several applications have the id'),
  });
});

test('a text may have 1,024 bytes, and stays text in tables, JSON and CSV', async () => {
  const { join, alice, applications, printed, command } = await start();
  const origin = { engine: '\u001b[2J\u009b1m\u202e\n', id: '=HYPERLINK("x",1)', user: ' @a;=b' };
  const app = await join('alice', { id: 'etl', name: '-1', origin });
  const longest = 'é'.repeat(512);
  await app.createShuffle({ partitions: 1, origin: { stage: '+1', callSite: longest } });
  const { key } = (await applications()).applications[0]!;
  const tooLong = `${longest}.`;
  for (const [field, call] of Object.entries({
    engine: () => join('alice', { origin: { engine: tooLong } }),
    id: () => alice.call('JoinApplication', { id: 'etl', name: 'n', origin: { id: tooLong } }),
    callSite: () =>
      alice.call('CreateShuffle', {
        application: key,
        token: 't',
        partitions: 1,
        copies: 1,
        minCopies: 1,
        origin: { callSite: tooLong },
      }),
  }))
    await expectFailure(call, 'LIMIT_EXCEEDED', `origin.${field} is longer than 1024 bytes`);

  const list = (...flags: string[]) => printed('list', 'applications', ...flags);
  const [table, json, csv] = [await list(), await list('--json'), await list('--csv')];
  const spelled = String.raw`\u001b[2J\u009b1m\u202e\u000a`;
  expect(table).toContain(spelled);
  expect(table + json + csv).not.toMatch(/(?!\n)[\p{Cc}\u202e]/u);
  expect(JSON.parse(json)).toMatchObject({ applications: [{ origin }] });
  expect(csv.split('\n')).toEqual([
    expect.stringMatching(/^id,name,shuffles,.*,origin\.engine,origin\.id,origin\.user,.*,fallbackCount$/),
    expect.stringMatching(/^etl,'-1,1,alice,/),
    '',
  ]);
  expect(csv).toContain(`,${spelled},"'=HYPERLINK(""x"",1)","' @a;=b",,,,0\n`);
  expect(await printed('list', 'shuffles', '--csv')).toContain(`,'+1,${longest},etl,`);
  expect(await printed('list', 'workers', '--csv')).toMatch(/,excluded,.*\n.*,active,.*,false,,nothing\n$/);
  expect(await printed('list', 'shuffles', '--csv', '--search', 'nothing')).toMatch(/^id,name,.*\n$/);
  expect(await command(['list', 'shuffles', '--csv', '--json'])).toMatchObject({ code: 2 });
});

test('each fall-back is counted once, whatever calls are repeated or overtaken, and through a restart', async () => {
  const { cluster, secret, alice, get, applications, printed } = await start();
  const { application } = await alice.call('JoinApplication', { id: 'etl', name: 'n', origin: SPARK });
  const counted = () =>
    Promise.all(
      ['unreachable', 'no_capacity', 'over_limit'].map((cause) =>
        readMetric(cluster.master, 'shoal_master_fallbacks_total', { cause }),
      ),
    );
  const events = async () =>
    (await get<ListEventsReply>(`events?search=${SPARK.id}`)).events.map(({ message }) => message);

  await alice.call('RenewApplication', { application, fallbacks: {} });
  expect((await applications()).applications).toMatchObject([{ fallbacks: null, fallbackCount: 0 }]);
  for (const fallbacks of [{ unreachable: 2 }, { unreachable: 2 }, { unreachable: 1, overLimit: 1 }, null])
    await alice.call('RenewApplication', { application, fallbacks });
  const bob = masterClient(cluster.address, undefined, secret.token('bob'));
  onTestFinished(() => bob.close());
  const forged = { application, fallbacks: { noCapacity: 9 } };
  await expectFailure(() => bob.call('RenewApplication', forged), 'PERMISSION_DENIED');
  expect(await counted()).toEqual([2, 0, 1]);
  expect(await events()).toEqual([
    `shuffles fell back to the engine's own: 1 because a quota or limit was reached (${SPARK.id})`,
    `shuffles fell back to the engine's own: 2 because Shoal was unreachable (${SPARK.id})`,
  ]);

  await restartMaster(cluster);
  await alice.call('JoinApplication', { id: 'etl', name: 'n', origin: SPARK });
  const totals = { unreachable: 2, noCapacity: 0, overLimit: 1 };
  expect((await applications()).applications).toMatchObject([{ fallbacks: totals, fallbackCount: 3 }]);
  expect(await printed('show', 'application', 'etl')).toContain(
    'own: 2 because Shoal was unreachable, 1 because a quota or limit was reached\n',
  );
  await alice.call('RenewApplication', { application, fallbacks: totals });
  const last = { application, fallbacks: { ...totals, noCapacity: 4 } };
  await alice.call('DeleteApplication', last);
  await alice.call('DeleteApplication', last);
  expect(await counted()).toEqual([0, 4, 0]);
  expect((await events()).filter((message) => message.includes('no capacity'))).toHaveLength(1);
});

test.each([
  ['its own address', {}, '127.0.0.1', '127.0.0.1'],
  ['the address that it is bound to', { 'rss.bind.host': '127.0.0.3' }, '127.0.0.3', '127.0.0.3'],
  [
    'the host that was dialled, if it listens everywhere',
    { 'rss.bind.host': '0.0.0.0' },
    '127.0.0.2',
    '127.0.0.2',
  ],
  ['its advertised host', { 'rss.advertise.host': 'localhost' }, '127.0.0.1', 'localhost'],
])("a master links to an application's page by %s", async (_how, config, dialled, host) => {
  const { cluster, secret } = await startSecure({ workers: 0, config });
  const token = secret.token('alice');
  const master = cluster.address.replace(/.*:/, `${dialled}:`);
  const { consoleUrl } = closedAfterTest(await connect({ master, name: 'etl', token }));
  const { origin, hash } = new URL(consoleUrl!);
  expect(origin).toBe(`http://${host}:${cluster.master.httpPort}`);
  expect(await (await fetch(consoleUrl!)).text()).toContain('console.js');
  const page = await fetch(`${origin}/api/v1${hash.slice(1)}`, {
    headers: { authorization: `Bearer ${token}` },
  });
  expect(await page.json()).toMatchObject({ name: 'etl' });
});

test('with TLS the link is https', async () => {
  const authority = new Authority(temporaryFolder());
  const shared = { 'tls.serverName': 'shoal.example' };
  const files = authority.issue('all', 'DNS:shoal.example');
  const { cluster, secret } = await startSecure({
    workers: 0,
    config: { ...files, ...shared, 'rss.bind.host': '0.0.0.0' },
  });
  const master = cluster.address.replace(/.*:/, '127.0.0.2:');
  const token = secret.token('alice');
  const app = await connect({
    master,
    name: 'etl',
    token,
    config: { ...shared, 'tls.ca.file': authority.file },
  });
  expect(closedAfterTest(app).consoleUrl).toContain(`https://127.0.0.2:${cluster.master.httpPort}/#/`);
});
