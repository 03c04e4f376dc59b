import { randomBytes, randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, it, onTestFinished, vi } from 'vitest';
import type { ObjectStore, Upload } from '#common/remote/object-store';
import { probe } from '#common/remote/probe';
import type { S3Options } from '#common/remote/s3-client';
import { S3Store } from '#common/remote/s3-store';
import { all, keysIn, read, soon, storeContract } from '../../packages/common/test/remote/contract.ts';
import { ROOT, run, shoal } from '../support/command.ts';
import { freePort } from '../support/ports.ts';
import { testsOnLoopbackOnly } from '../support/s3-loopback.ts';
import { errorReply, type Fault, type Reply, S3Proxy } from '../support/s3-proxy.ts';
import { S3Server } from '../support/s3-server.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';

const BUCKET = 'shuffle';
const BYTES = randomBytes(300_000);

let server: S3Server;
let proxy: S3Proxy;

function setEnv(variables: Record<string, string>): void {
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
}

async function open(
  options: S3Options = {},
  prefix: string = randomUUID(),
  bucket = BUCKET,
): Promise<ObjectStore> {
  const store = await S3Store.open({ scheme: 's3', bucket, prefix }, options);
  onTestFinished(() => store.close());
  return store;
}

async function withObject(options?: S3Options): Promise<ObjectStore> {
  const store = await open(options);
  await store.put('f/a', BYTES, soon());
  return store;
}

async function sentUpload(store: ObjectStore): Promise<Upload> {
  const upload = await store.beginUpload('f/a', soon());
  await upload.send(0, BYTES, soon());
  return upload;
}

function answer(reply: Reply): Fault {
  return { reply: () => reply };
}

/** Also checks all that a log could print of the error. */
async function expectFailure(call: Promise<unknown>, code: string, words: string): Promise<void> {
  const error = await call.then(
    () => 'no error',
    (error: unknown) => error,
  );
  expect(error).toMatchObject({ code, message: expect.stringContaining(words) as string });
  expectNoSecret(inspect(error, { depth: 10, showHidden: true }));
}

function expectNoSecret(text: string): void {
  for (const secret of [server.secretKey, server.accessKey, 'hunter2', 'Signature='])
    expect(text).not.toContain(secret);
}

testsOnLoopbackOnly(import.meta.filename, () => {
  beforeAll(async () => {
    server = await S3Server.start(BUCKET);
  });
  afterAll(() => server.stop());
  beforeEach(async () => {
    proxy = await S3Proxy.start(server);
    setEnv({ ...proxy.env(), AWS_MAX_ATTEMPTS: '2' });
  });
  afterEach(async () => {
    vi.unstubAllEnvs();
    await proxy.stop();
  });

  describe('as any store', () => {
    storeContract((prefix) => open({}, prefix));
  });
  describe('requests', requestTests);
  describe('faults', faultTests);
  describe('set-up', setUpTests);
});

function requestTests(): void {
  it('makes one request a call, on one connection, and none to open', async () => {
    const store = await open({}, '');
    await store.makeFolder('f', soon());
    await store.put('f/a', Buffer.alloc(3 * 2 ** 20), soon());
    await (await sentUpload(store)).complete(soon());
    await read(store, 'f/a');
    expect(await server.keys(BUCKET, 'f/')).toEqual(['f/a']);
    await store.remove(
      Array.from({ length: 1001 }, (_, index) => `f/${index}`),
      soon(),
    );
    expect(proxy.requests.map(({ kind }) => kind).join()).toBe('put,begin,part,complete,get,remove,remove');
    expect(proxy.connections).toBe(1);
    for (const { kind, headers } of proxy.requests.filter(({ kind }) => /put|part|remove/.test(kind)))
      expect(
        Object.keys(headers).filter((name) => /md5|checksum/.test(name)),
        kind,
      ).toEqual(['content-md5']);
  });

  it('follows both listings over small pages', async () => {
    const prefix = randomUUID();
    const store = await open({}, prefix);
    const keys = ['f/a', 'f/b', 'f/c', 'f/d', 'f/e'];
    for (const key of keys) {
      await store.put(key, BYTES, soon());
      await store.beginUpload(key, soon());
    }
    await store.beginUpload('f/e', soon());
    proxy.pageSize = 2;
    expect(await keysIn(store, 'f')).toEqual(keys);
    expect(proxy.count('list')).toBe(3);
    expect(await server.unfinished(BUCKET, prefix)).toHaveLength(6);
    for await (const page of store.listUnfinished('f', soon()))
      for (const upload of page) await upload.abort(soon());
    expect(proxy.count('listUploads')).toBeGreaterThan(2);
    expect(await server.unfinished(BUCKET, prefix)).toEqual([]);
  });

  it("learns a bucket's region once", async () => {
    setEnv({ AWS_REGION: '' });
    const store = await open();
    const moved = {
      ...errorReply(301, 'PermanentRedirect'),
      headers: { 'x-amz-bucket-region': 'eu-west-3' },
    };
    proxy.inject(answer(moved), { times: 1 });
    for (const key of ['f/a', 'f/b']) await store.put(key, BYTES, soon());
    expect(proxy.requests.map(({ headers }) => headers.authorization?.split('/')[2])).toEqual([
      'us-east-1',
      'eu-west-3',
      'eu-west-3',
    ]);
  });
}

function faultTests(): void {
  it('has a changed body refused, and sends it again', async () => {
    const store = await open();
    const upload = await store.beginUpload('f/b', soon());
    proxy.inject('flipUpload', { times: 3 });
    await expectFailure(store.put('f/a', BYTES, soon()), 'UNAVAILABLE', 'BadDigest');
    await expectFailure(read(store, 'f/a'), 'NOT_FOUND', 'no such object');
    await proxy.heal();
    proxy.inject('flipUpload', { times: 1 });
    await upload.send(0, BYTES, soon());
    await upload.complete(soon());
    expect(proxy.count('part')).toBe(2);
    expect((await read(store, 'f/b')).equals(BYTES)).toBe(true);
  });

  it('waits out throttling and an absent server, or says which it was', async () => {
    const store = await open();
    proxy.inject('slowDown', { times: 3 });
    await expectFailure(store.put('f/a', BYTES, soon()), 'UNAVAILABLE', '503 SlowDown');
    await store.put('f/a', BYTES, soon());
    expect(proxy.count('put')).toBe(4);
    await proxy.refuse();
    await expectFailure(
      read(store, 'f/a'),
      'UNAVAILABLE',
      `${proxy.endpoint} cannot be reached (ECONNREFUSED)`,
    );
    await proxy.heal();
    proxy.inject({ delayMs: 50 });
    expect((await read(store, 'f/a')).equals(BYTES)).toBe(true);
  });

  it.each<[string, Fault, string]>([
    ['a body that is cut short', 'cutShort', 'broke the connection'],
    ['a body that stalls', 'stall', 'did not answer in time'],
    ['no reply', 'hang', 'did not answer in time'],
    ['the whole object', 'ignoreRange', 'ignores the Range header'],
    ["a web server's 404", answer({ status: 404, body: '<html>Not Found</html>' }), 'not as S3 does'],
    ['an empty 404', answer({ status: 404, body: '' }), 'not as S3 does'],
  ])('fails a read that gets %s', async (_, fault, words) => {
    const store = await withObject({ idleMs: 1000 });
    proxy.inject(fault);
    await expectFailure(read(store, 'f/a', { from: 0, to: 200_000 }), 'UNAVAILABLE', words);
  });

  it.each<Fault>(['hang', 'stall'])('gives up on %s when the signal aborts', async (fault) => {
    const store = await withObject({ idleMs: 3_600_000 });
    proxy.inject(fault);
    await expectFailure(
      read(store, 'f/a', { lastBytes: 1000 }, AbortSignal.timeout(200)),
      'UNAVAILABLE',
      'given up',
    );
  });

  it('takes no web page for a success', async () => {
    const store = await open();
    proxy.inject(answer({ status: 200, body: '<html><body>Welcome</body></html>' }));
    const calls = [
      () => store.put('f/a', BYTES, soon()),
      () => store.beginUpload('f/a', soon()),
      () => keysIn(store, 'f'),
      () => all(store.listUnfinished('f', soon())),
    ];
    for (const call of calls) await expectFailure(call(), 'UNAVAILABLE', 'not from S3');
  });

  it.each(['', '\n'])('takes a Complete that answers 200 with an error for a failure', async (ending) => {
    const store = await open();
    const upload = await sentUpload(store);
    proxy.inject(answer({ status: 200, body: `  ${errorReply(200, 'InternalError').body}${ending}` }));
    await expectFailure(upload.complete(soon()), 'UNAVAILABLE', 'cannot write f/a');
    await proxy.heal();
    await upload.complete(soon());
    expect((await read(store, 'f/a')).equals(BYTES)).toBe(true);
  });

  it('completes an upload whose first reply was lost, though the store has forgotten it', async () => {
    const store = await open();
    const upload = await sentUpload(store);
    proxy.inject('loseReply', { times: 1 });
    proxy.inject(answer(errorReply(404, 'NoSuchUpload')), { kinds: ['complete'] });
    await upload.complete(soon());
    expect(proxy.count('complete')).toBe(2);
    expect((await read(store, 'f/a')).equals(BYTES)).toBe(true);
  });

  it('counts the errors of single keys in a removal', async () => {
    const store = await open();
    const removal = (code: string): Promise<void> => {
      const body = `<DeleteResult><Error><Key>f/a</Key><Code>${code}</Code></Error></DeleteResult>`;
      proxy.inject(answer({ status: 200, body }), { times: 1 });
      return store.remove(['f/a', 'f/b'], soon());
    };
    await removal('NoSuchKey');
    await expectFailure(removal('InternalError'), 'UNAVAILABLE', 'kept 1 of them (InternalError)');
    await expectFailure(removal('AccessDenied'), 'INVALID_CONFIG', 's3:DeleteObject');
  });

  it('ends a listing that would go round for ever', async () => {
    const more = '<IsTruncated>true</IsTruncated><NextContinuationToken>same</NextContinuationToken>';
    proxy.inject(answer({ status: 200, body: `<ListBucketResult>${more}</ListBucketResult>` }));
    await expectFailure(keysIn(await open(), 'f'), 'UNAVAILABLE', 'the listing goes on');
  });

  it('shows nothing of a reply that quotes the request', async () => {
    setEnv({ AWS_SESSION_TOKEN: 'hunter2' });
    const store = await open();
    const quoting = [
      (text: string) => errorReply(400, 'InvalidArgument', text),
      (text: string) => errorReply(400, text),
      (text: string) => ({ status: 400, body: text }),
    ];
    for (const quote of quoting) {
      proxy.inject({ reply: ({ headers }) => quote(JSON.stringify(headers)) }, { times: 1 });
      await expectFailure(read(store, 'f/a'), 'UNAVAILABLE', 'answered 400');
    }
    expect(proxy.requests[0]?.headers['x-amz-security-token']).toBe('hunter2');
  });

  it('leaves nothing of a probe that fails or finds other bytes', async () => {
    const prefix = randomUUID();
    const store = await open({}, prefix);
    proxy.inject('flipDownload', { kinds: ['get'], times: 1 });
    await expectFailure(probe(store, 'probes', 30_000), 'UNAVAILABLE', 'other bytes');
    proxy.inject('loseReply', { kinds: ['put'] });
    await expectFailure(probe(store, 'probes', 30_000), 'UNAVAILABLE', 'cannot write');
    expect(await server.keys(BUCKET, prefix)).toEqual([]);
  });
}

function setUpTests(): void {
  const NO_KEYS = { AWS_ACCESS_KEY_ID: '', AWS_SECRET_ACCESS_KEY: '' };

  it('takes no object of an absent bucket for lost', async () => {
    await expectFailure(read(await open({}, 'a', 'absent'), 'f/a'), 'INVALID_CONFIG', 'no such bucket');
  });

  it.each([
    [{ AWS_SECRET_ACCESS_KEY: 'hunter2' }, 'the secret key is wrong'],
    [{ AWS_ACCESS_KEY_ID: 'hunter2' }, 'does not know the access key'],
    [{ AWS_ACCESS_KEY_ID: 'hunter2\n' }, 'line break'],
    [NO_KEYS, 'found no credentials'],
    [
      { ...NO_KEYS, AWS_WEB_IDENTITY_TOKEN_FILE: '/absent/token', AWS_ROLE_ARN: 'arn:aws:iam::1:role/a' },
      '/absent/token',
    ],
    [{ AWS_ENDPOINT_URL: 'http://user:hunter2@127.0.0.1' }, 'no user or password'],
  ])('explains %j', async (variables, words) => {
    setEnv(variables);
    await expectFailure(
      open().then((store) => probe(store, 'probes', 30_000)),
      'INVALID_CONFIG',
      words,
    );
  });

  it('names the bucket in the path for a server with a name, unless told not to', async () => {
    const endpoint = proxy.endpoint.replace('127.0.0.1', 'localhost');
    await withObject({ endpoint });
    expect(proxy.requests[0]?.path).toMatch(/^\/shuffle\//);
    // The bucket's own host name leads nowhere here, or to the proxy.
    await withObject({ endpoint, pathStyle: false }).catch(() => undefined);
    expect(proxy.requests.slice(1).filter(({ path }) => path.startsWith('/shuffle/'))).toEqual([]);
  });

  it("works in a worker thread, with a profile's endpoint, region and keys, and prints nothing", async () => {
    const file = join(temporaryFolder(), 'config');
    const profile = {
      endpoint_url: proxy.endpoint.replace('127.0.0.1', 'localhost'),
      region: 'eu-north-1',
      aws_access_key_id: server.accessKey,
      aws_secret_access_key: server.secretKey,
    };
    writeFileSync(
      file,
      ['[profile shoal]', ...Object.entries(profile).map((pair) => pair.join(' = '))].join('\n'),
    );
    const thread = `(async () => {
      const dist = ${JSON.stringify(join(ROOT, 'dist/packages/common/src'))};
      const { settings } = (await import(dist + '/settings/load.js')).loadSettings({ role: 'tool' });
      const store = await (await import(dist + '/remote/open.js')).openObjectStore(settings);
      await (await import(dist + '/remote/probe.js')).probe(store, 'probes', 30000);
      store.close();
    })()`;
    const env = {
      ...NO_KEYS,
      AWS_ENDPOINT_URL: '',
      AWS_REGION: '',
      AWS_CONFIG_FILE: file,
      AWS_PROFILE: 'shoal',
      RSS_STORAGE_REMOTE: `s3://${BUCKET}/thread`,
    };
    vi.stubEnv('AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED', undefined);
    const main = 'new worker_threads.Worker(process.argv[1], { eval: true })';
    expect(await run(process.execPath, ['-e', main, thread], { env })).toEqual({
      code: 0,
      stdout: '',
      stderr: '',
    });
    expect(proxy.requests[0]?.headers.authorization).toContain('/eu-north-1/');
  });

  it('is checked by shoal doctor', async () => {
    const [home, nowhere] = [temporaryFolder(), `127.0.0.1:${await freePort()}`];
    const verdict = async (variables: Record<string, string>): Promise<string | undefined> => {
      const env = { RSS_STORAGE_REMOTE: `s3://${BUCKET}/doctor`, ...variables };
      const { stdout, stderr } = await shoal(home, ['doctor', '--master', nowhere], env);
      expectNoSecret(stdout + stderr);
      return stdout.split('\n').find((line) => line.includes('object store'));
    };
    const cases: [Record<string, string>, RegExp][] = [
      [{}, /^ok .* removed in s3:\/\/shuffle\/doctor$/],
      [{ RSS_STORAGE_REMOTE: 's3://absent' }, /^failed .* there is no such bucket: create it/],
      [{ AWS_SECRET_ACCESS_KEY: 'hunter2' }, /^failed .* check AWS_SECRET_ACCESS_KEY/],
      [{ RSS_STORAGE_REMOTE_ENDPOINT: `http://${nowhere}` }, /^failed .* check rss.storage.remote.endpoint/],
    ];
    await Promise.all(cases.map(async ([variables, line]) => expect(await verdict(variables)).toMatch(line)));
    expect(await server.keys(BUCKET, 'doctor/')).toEqual([]);
  });
}
