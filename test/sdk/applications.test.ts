import { connect, openShuffle, type ShuffleHandle } from 'shoal';
import { describe, expect, it } from 'vitest';
import { ROOT, run, shoal } from '../support/command.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';
import { closedAfterTest, expectFailure, readTexts, sharedCluster, writeMap } from './fixture.ts';

const ONE = { maps: 1, partitions: 1 };
const cluster = sharedCluster({ workers: 1 });

describe('an application', () => {
  it('is found again by its id, with its shuffles and their data', async () => {
    const first = await cluster.connect();
    const created = await first.createShuffle({ ...ONE, name: 'stage' });
    await writeMap(created, 0, [[0, 'kept']]);
    await created.close();
    await first.close();

    await using second = await connect({ master: cluster.address, name: 'test', id: first.id });
    expect(await second.shuffles()).toEqual([created.handle]);
    await using found = await second.createShuffle({ ...ONE, name: 'stage' });
    expect(found.handle).toMatchObject({ id: created.handle.id, name: 'stage' });
    expect(await readTexts(found)).toEqual(['kept']);
  });

  it('makes one shuffle of a name, and refuses the name for another shape', async () => {
    const app = await cluster.connect();
    const twins = await Promise.all([1, 2, 3].map(() => app.createShuffle({ ...ONE, name: 'stage' })));
    expect(new Set(twins.map((twin) => closedAfterTest(twin).handle.id)).size).toBe(1);
    await expectFailure(
      () => app.createShuffle({ maps: 1, partitions: 2, name: 'stage' }),
      'CONFLICT',
      'stage',
    );
    await expectFailure(
      () => app.createShuffle({ maps: 2, partitions: 1, name: 'stage' }),
      'CONFLICT',
      'stage',
    );
  });

  it('shares no names with another application', async () => {
    const [one, other] = [await cluster.connect(), await cluster.connect()];
    await using mine = await one.createShuffle({ ...ONE, name: 'stage' });
    await using theirs = await other.createShuffle({ maps: 2, partitions: 2, name: 'stage' });
    expect(theirs.handle.id).not.toBe(mine.handle.id);
  });

  it('frees the name of a deleted shuffle', async () => {
    const app = await cluster.connect();
    await using old = await app.createShuffle({ ...ONE, name: 'stage' });
    await writeMap(old, 0, [[0, 'old']]);
    await old.delete();
    expect(await app.shuffles()).toEqual([]);
    await using fresh = await app.createShuffle({ ...ONE, name: 'stage' });
    expect((await fresh.status()).pending).toEqual([0]);
  });

  it('takes its shuffles with it when deleted', async () => {
    const app = await cluster.connect();
    await using shuffle = await app.createShuffle(ONE);
    await app.delete();
    await expectFailure(() => openShuffle(shuffle.handle), 'NOT_FOUND', shuffle.handle.id);
  });
});

describe('the lease of an application', () => {
  async function createAndLeave(ttlMs: number): Promise<ShuffleHandle> {
    await using app = await connect({ master: cluster.address, name: 'brief', ttlMs });
    await using shuffle = await app.createShuffle(ONE);
    return shuffle.handle;
  }

  // Attaching to look would renew the lease, so this asks the command line.
  async function applicationsNamedBrief(): Promise<number> {
    const args = ['status', '--json', '--master', cluster.address];
    const { stdout } = await shoal(temporaryFolder(), args);
    const { applications } = JSON.parse(stdout) as { applications: { name: string }[] };
    return applications.filter(({ name }) => name === 'brief').length;
  }

  it('is renewed by any attachment, and runs out without one', async () => {
    await using held = await openShuffle(await createAndLeave(2000));
    const abandoned = await createAndLeave(3000);
    await expect.poll(applicationsNamedBrief, { interval: 1000 }).toBe(1);
    await expectFailure(() => openShuffle(abandoned), 'NOT_FOUND');
    expect(await writeMap(held, 0, [[0, 'alive']])).toEqual({ won: true });
  });
});

describe('a process', () => {
  it('ends by itself after close(), even with a writer and a read left unfinished', async () => {
    const outcome = await run(process.execPath, ['test/sdk/close-and-end.js', cluster.address], {
      cwd: ROOT,
    });
    expect(outcome).toMatchObject({ code: 0, stdout: 'read 100000 bytes\n' });
  });
});
