import { connect } from 'shoal';
import { closedAfterTest, writeMap } from '../sdk/fixture.ts';
import { Authority, Secret } from '../support/credentials.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';
import { prepareGroup } from './fixture.ts';

/** A group with a secret and mutual TLS, and a shuffle in it whose one record is "kept". */
export async function startGuardedGroup(ttlMs?: number) {
  const folder = temporaryFolder();
  const secret = new Secret(folder);
  const tls = {
    ...new Authority(folder).issue('shoal', 'DNS:shoal.example'),
    'tls.serverName': 'shoal.example',
  };
  const group = await prepareGroup({
    config: { ...tls, 'tls.mutual': true, 'auth.secret.file': secret.file },
  });
  await Promise.all(group.hosts.map((_, index) => group.startMaster(index)));
  await group.startWorker();
  const token = secret.token('alice');
  const app = closedAfterTest(
    await connect({ master: group.address, name: 'guarded', token, ttlMs, config: tls }),
  );
  const shuffle = await app.createShuffle({ maps: 1, partitions: 1 });
  await writeMap(shuffle, 0, [[0, 'kept']]);
  return { group, tls, token, shuffle };
}
