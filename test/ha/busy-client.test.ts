import { connect } from 'shoal';
import { expect, it } from 'vitest';
import { closedAfterTest, readTexts, writeMap } from '../sdk/fixture.ts';
import { Authority, Secret } from '../support/credentials.ts';
import { stall } from '../support/stall.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';
import { prepareGroup } from './fixture.ts';

it('a client that computes through a takeover keeps its data, with a secret and mutual TLS', async () => {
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
  const options = { master: group.address, name: 'busy', token: secret.token('alice'), config: tls };
  const app = closedAfterTest(await connect({ ...options, ttlMs: 6000 }));
  const shuffle = await app.createShuffle({ maps: 1, partitions: 1 });
  await writeMap(shuffle, 0, [[0, 'kept']]);

  // Only the leader has heard the worker register.
  const leader = group.masters.find(({ log }) => log.includes('worker registered'))!;
  leader.signal('SIGSTOP');
  stall(20_000);
  expect(await readTexts(shuffle)).toEqual(['kept']);
});
