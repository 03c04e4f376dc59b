import { writeFileSync } from 'node:fs';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { connect, openShuffle, type Shuffle } from 'shoal';
import { startLocalCluster } from 'shoal/local';
import { describe, expect, it, onTestFinished } from 'vitest';
import type { FullHandle } from '#client/handle';
import { sessionFor } from '#client/session/process-sessions';
import { Keyring } from '#common/security/keyring';
import { newSecret } from '#common/security/secrets';
import { startSecure } from '../security/fixture.ts';
import { stall } from '../support/stall.ts';
import { closedAfterTest, expectFailure, readTexts, sharedCluster, writeMap } from './fixture.ts';

const SMALL = { 'rss.worker.flush.queue.capacity': 32 };
const ONE = { maps: 1, partitions: 1 };
const cluster = sharedCluster({ config: { ...SMALL, 'rss.application.timeout': '4s' } });

async function holding(text: string, shuffle: Shuffle): Promise<Shuffle> {
  await writeMap(shuffle, 0, [[0, text]]);
  return shuffle;
}

describe('a client that computes without yielding', () => {
  it('keeps its shuffles for three timeouts, in every kind of cluster, unless it has closed', async () => {
    const config = { ...SMALL, 'rss.application.timeout': '4s' };
    await using threads = await startLocalCluster({ mode: 'threads', config });
    await using inline = await startLocalCluster({ mode: 'inline', config });
    const shuffles = [];
    for (const { address } of [cluster, threads, inline]) {
      const app = closedAfterTest(await connect({ master: address, name: 'busy' }));
      shuffles.push(await holding('kept', await app.createShuffle(ONE)));
    }
    const closed = await cluster.connect();
    const { handle } = await closed.createShuffle(ONE);
    await closed.close();

    stall(12_000);
    for (const shuffle of shuffles) expect(await readTexts(shuffle)).toEqual(['kept']);
    await expectFailure(() => openShuffle(handle), 'NOT_FOUND');
  });

  it('blames nobody for the calls that were pending meanwhile', async () => {
    const timeouts = ['rpc.timeout', 'limit.inflight.timeout', 'fetch.chunk.timeout'];
    const config = Object.fromEntries(timeouts.map((key) => [key, '3s']));
    const app = closedAfterTest(
      await connect({ master: cluster.address, name: 'busy', ttlMs: 60_000, config }),
    );
    const written = await holding('early', await app.createShuffle(ONE));
    const awaited = await app.createShuffle(ONE);
    const waiting = readTexts(awaited, 0, { waitMs: 3000 });
    await awaited.status();

    const calls = Promise.all([
      written.status(),
      readTexts(written),
      writeMap(awaited, 0, [[0, 'late']]),
      waiting,
    ]);
    // The second turn sends what the first one queued.
    for (const durationMs of [0, 6000]) await nextTurn().then(() => stall(durationMs));
    expect(await calls).toMatchObject([{ committed: 1 }, ['early'], { won: true }, ['late']]);
  });

  it('gets a live application from a connect() that was pending meanwhile', async () => {
    await cluster.connect();
    const joining = connect({ master: cluster.address, name: 'busy', ttlMs: 1000 });
    await nextTurn();
    stall(2500);
    expect(await closedAfterTest(await joining).shuffles()).toEqual([]);
  });

  it('has a pass that the workers take, though the secret was replaced meanwhile', async () => {
    const { secret, join } = await startSecure();
    const handle: FullHandle = (await (await join('alice', { ttlMs: 2000 })).createShuffle(ONE)).handle;
    const shuffle = closedAfterTest(await openShuffle(handle));
    const { value: session, release } = sessionFor({}, handle)(handle.credential);
    onTestFinished(release);
    const next = newSecret();
    for (const secrets of [[secret.text, next], [next, secret.text], [next]]) {
      writeFileSync(secret.file, secrets.join('\n'));
      stall(2500);
    }
    // A stale pass would only cost a retry on a quick network, so it is checked before the event loop turns.
    expect(new Keyring(secret.file, 'default').verify(session.pass(), 'pass').user).toBe('alice');
    expect(await readTexts(await holding('accepted', shuffle))).toEqual(['accepted']);
  });
});
