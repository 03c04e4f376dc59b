import { type ChildProcess, spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  CreateBucketCommand,
  ListMultipartUploadsCommand,
  paginateListObjectsV2,
  S3Client,
} from '@aws-sdk/client-s3';
import { scratchDirectory, type TemporaryPath } from '#common/runtime/temporary-path';
import { hasLoopbackOnly } from './namespaces.ts';
import { freePort } from './ports.ts';

const START_MS = 60_000;
const REGION = 'us-east-1';
const PARTS = ['master', 'volume', 'filer', 's3'];
const PORTS = PARTS.flatMap((part) => [`${part}.port`, `${part}.port.grpc`]);

/** A real SeaweedFS, `weed` on the PATH, that insists on its own credentials. */
export class S3Server {
  readonly accessKey = `KEY${randomBytes(8).toString('hex').toUpperCase()}`;
  readonly secretKey = randomBytes(30).toString('base64');
  readonly endpoint: string;
  /** This is the SDK's plain client, which goes straight to the server. */
  readonly client: S3Client;
  readonly #master: string;
  readonly #folder: TemporaryPath;
  readonly #weed: ChildProcess;
  readonly #exited: Promise<unknown>;
  readonly #sockets: string[];
  readonly #kill = (): void => {
    this.#weed.kill('SIGKILL');
    for (const path of this.#sockets) rmSync(path, { force: true });
  };
  #output = '';

  /** It takes 17 s, nearly all of it idle, so let a file's tests share one server. */
  static async start(...buckets: string[]): Promise<S3Server> {
    if (!hasLoopbackOnly())
      throw new Error('run this with loopback only, so that nothing can reach a real cloud');
    const ports = new Set<number>();
    while (ports.size < PORTS.length) ports.add(await freePort());
    const server = new S3Server(await scratchDirectory('s3'), [...ports]);
    try {
      await once(server.#weed, 'spawn');
      for (const bucket of buckets) await server.createBucket(bucket);
      return server;
    } catch (error) {
      await server.stop();
      throw error;
    }
  }

  private constructor(folder: TemporaryPath, ports: number[]) {
    this.#folder = folder;
    const portOf = (flag: string): number => ports[PORTS.indexOf(flag)]!;
    this.endpoint = `http://127.0.0.1:${portOf('s3.port')}`;
    this.#master = `http://127.0.0.1:${portOf('master.port')}`;
    // No flag moves these.
    this.#sockets = PARTS.map((part) => `/tmp/seaweedfs-${part}-grpc-${portOf(`${part}.port.grpc`)}.sock`);
    const { accessKey, secretKey } = this;
    const identity = { name: 'shoal', credentials: [{ accessKey, secretKey }], actions: ['Admin'] };
    writeFileSync(join(folder.path, 's3.json'), JSON.stringify({ identities: [identity] }));
    const flags = {
      ...Object.fromEntries(PORTS.map((flag) => [flag, portOf(flag)])),
      dir: '.',
      ip: '127.0.0.1',
      'master.telemetry': false,
      // A volume is a file that grows as it fills.
      'master.volumeSizeLimitMB': 30_000,
      'volume.max': 16,
      'volume.minFreeSpace': '100MiB',
      'filer.localSocket': 'filer.sock',
      s3: true,
      's3.config': 's3.json',
      's3.localSocket': 's3.sock',
      's3.port.iceberg': 0,
    };
    const args = Object.entries(flags).map(([name, value]) => `-${name}=${value}`);
    this.#weed = spawn('weed', ['-logtostderr', 'server', ...args], {
      cwd: folder.path,
      // A bucket needs one volume, not the usual seven.
      env: {
        PATH: process.env.PATH,
        HOME: folder.path,
        TMPDIR: folder.path,
        WEED_MASTER_VOLUME_GROWTH_COPY_1: '1',
      },
      stdio: ['ignore', 'ignore', 'pipe'],
    });
    this.#weed.stderr!.setEncoding('utf8').on('data', (text: string) => {
      this.#output = (this.#output + text).slice(-4000);
    });
    this.#exited = new Promise((resolve) => this.#weed.on('close', resolve));
    process.on('exit', this.#kill);
    process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
    this.client = new S3Client({
      endpoint: this.endpoint,
      region: REGION,
      forcePathStyle: true,
      credentials: { accessKeyId: accessKey, secretAccessKey: secretKey },
    });
  }

  /** Gives what a daemon needs to reach this server, or a proxy before it, and hides the developer's own profile. */
  env(endpoint = this.endpoint): Record<string, string> {
    return {
      AWS_ENDPOINT_URL: endpoint,
      AWS_ENDPOINT_URL_S3: '',
      AWS_ACCESS_KEY_ID: this.accessKey,
      AWS_SECRET_ACCESS_KEY: this.secretKey,
      AWS_SESSION_TOKEN: '',
      AWS_REGION: REGION,
      AWS_PROFILE: '',
      AWS_CONFIG_FILE: join(this.#folder.path, 'no-config'),
      AWS_SHARED_CREDENTIALS_FILE: join(this.#folder.path, 'no-credentials'),
      AWS_EC2_METADATA_DISABLED: 'true',
    };
  }

  /** Resolves once the bucket takes data, which is well after the server starts to answer. */
  async createBucket(Bucket: string): Promise<void> {
    const options = { abortSignal: AbortSignal.timeout(START_MS) };
    const whenReady = async (request: () => Promise<unknown>): Promise<void> => {
      for (;;) {
        try {
          return void (await request());
        } catch (cause) {
          if (options.abortSignal.aborted || this.#weed.exitCode !== null)
            throw new Error(`SeaweedFS cannot make the bucket ${Bucket}:\n${this.#output}`, { cause });
          await sleep(50);
        }
      }
    };
    await whenReady(() => this.client.send(new CreateBucketCommand({ Bucket }), options));
    const assign = async (): Promise<void> => {
      const reply = await fetch(`${this.#master}/dir/assign?collection=${Bucket}`, {
        signal: options.abortSignal,
      });
      const text = await reply.text();
      if (!text.includes('"fid"')) throw new Error(text);
    };
    // The first makes a volume, whereupon SeaweedFS 4.18 refuses writes until it is 15 s old. The second waits for that.
    await whenReady(assign);
    await whenReady(assign);
  }

  async objects(Bucket: string, Prefix = ''): Promise<{ key: string; bytes: number }[]> {
    const found = [];
    for await (const { Contents = [] } of paginateListObjectsV2({ client: this.client }, { Bucket, Prefix }))
      found.push(...Contents.map(({ Key, Size }) => ({ key: Key!, bytes: Size! })));
    return found;
  }

  async keys(bucket: string, prefix = ''): Promise<string[]> {
    return (await this.objects(bucket, prefix)).map(({ key }) => key).sort();
  }

  /** Gives the key of each upload that is neither complete nor aborted. */
  async unfinished(Bucket: string, Prefix = ''): Promise<string[]> {
    const { Uploads = [], IsTruncated } = await this.client.send(
      new ListMultipartUploadsCommand({ Bucket, Prefix }),
    );
    if (IsTruncated) throw new Error(`${Bucket} has more than a page of unfinished uploads`);
    return Uploads.map(({ Key }) => Key!).sort();
  }

  async stop(): Promise<void> {
    this.client.destroy();
    process.off('exit', this.#kill);
    this.#kill();
    await this.#exited;
    this.#folder[Symbol.dispose]();
  }
}
