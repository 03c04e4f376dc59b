import { type Application, connect, type ConnectOptions, type Shuffle } from 'shoal';
import type { DaemonProcess } from '#daemon/local/daemon-process';
import type { ClusterOptions, ProcessCluster } from '#daemon/local/process-cluster';
import { closedAfterTest, readTexts, writeMap } from '../sdk/fixture.ts';
import { startCluster } from '../support/cluster.ts';
import { type Outcome, shoal } from '../support/command.ts';
import { Secret } from '../support/credentials.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';

export interface SecureCluster {
  readonly cluster: ProcessCluster;
  readonly secret: Secret;
  readonly join: (user: string, options?: Partial<ConnectOptions>) => Promise<Application>;
  /** Runs `shoal` against the cluster, as an admin unless another token is given. */
  readonly command: (args: string[], token?: string) => Promise<Outcome>;
}

export async function startSecure({ workers = 2, config }: ClusterOptions = {}): Promise<SecureCluster> {
  const folder = temporaryFolder();
  const secret = new Secret(folder);
  const cluster = await startCluster({ workers, config: { 'rss.auth.secret.file': secret.file, ...config } });
  const master = cluster.address;
  return {
    cluster,
    secret,
    join: async (user, options) =>
      closedAfterTest(
        await connect({ master, name: `job of ${user}`, token: secret.token(user), ...options }),
      ),
    command: (args, token = secret.token('root', { admin: true })) =>
      shoal(folder, [...args, '--master', master], { RSS_TOKEN: token }),
  };
}

/** Writes and reads a small shuffle, and gives what was read. */
export async function roundTrip(app: Application, text = 'a record'): Promise<string[]> {
  await using shuffle: Shuffle = await app.createShuffle({ maps: 1, partitions: 4 });
  await writeMap(shuffle, 0, [[3, text]]);
  const texts = await readTexts(shuffle);
  await shuffle.delete();
  return texts;
}

export function rest(
  daemon: DaemonProcess,
  path: string,
  token?: string,
  init: RequestInit = {},
): Promise<Response> {
  const headers = {
    ...(token && { authorization: `Bearer ${token}` }),
    ...(init.body && { 'content-type': 'application/json' }),
  };
  return fetch(daemon.httpUrl + path, { ...init, headers, signal: AbortSignal.timeout(20_000) });
}
