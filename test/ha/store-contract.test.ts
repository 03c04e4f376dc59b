// What the master expects of a store, from LevelDB and from etcd alike.
import { randomUUID } from 'node:crypto';
import fc from 'fast-check';
import { describe, expect, it, onTestFinished } from 'vitest';
import { EtcdStore, prefixesOf } from '#master/ha/etcd/etcd-store';
import { Etcd, type Request } from '#master/ha/etcd/etcd';
import { Lease } from '#master/ha/etcd/lease';
import { Mirror } from '#master/ha/etcd/mirror';
import type { Change, KeyValueStore } from '#master/store/key-value-store';
import { openLevelStore } from '#master/store/level-store';
import { below, listOf, SEEDED } from '../support/property.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';
import { sharedEtcd } from './fixture.ts';

const url = sharedEtcd();

function connected(etcd = new Etcd([url])): Etcd {
  onTestFinished(() => etcd.close());
  return etcd;
}

/** As a candidate does. */
async function beginTerm(etcd: Etcd, service: string): Promise<{ store: KeyValueStore; lease: Lease }> {
  const [lease, prefixes] = [await Lease.grant(etcd), prefixesOf(service)];
  onTestFinished(() => lease.abandon('the test is over'));
  const store = await EtcdStore.claim(etcd, prefixes, lease, new Uint8Array());
  if (!store) throw new Error('another master leads');
  const mirror = new Mirror(etcd, prefixes.data, () => undefined);
  await expect.poll(() => mirror.entries && store.isCurrent(mirror.entries), { interval: 5 }).toBe(true);
  const entries = mirror.entries!;
  mirror.stop();
  await store.recover(entries);
  return { store, lease };
}

/** Each gives a new place, as the way to open it. */
const PLACES: Record<string, () => () => Promise<KeyValueStore>> = {
  LevelDB: () => openLevelStore.bind(undefined, temporaryFolder()),
  etcd() {
    const [etcd, service] = [connected(), randomUUID()];
    return async () => (await beginTerm(etcd, service)).store;
  },
};

async function contents(store: KeyValueStore): Promise<[string, string][]> {
  const all: [string, string][] = [];
  for await (const [key, value] of store.entries()) all.push([key, Buffer.from(value).toString('base64')]);
  await store.close();
  return all;
}

function expected(changes: readonly Change[]): [string, string][] {
  const last = new Map(changes.map(({ key, value }) => [key, value]));
  return [...last.keys()].sort().flatMap((key) => {
    const value = last.get(key);
    return value ? [[key, Buffer.from(value).toString('base64')] as [string, string]] : [];
  });
}

function many(count: number, bytes: number, fill = 1): Change[] {
  return Array.from({ length: count }, (_, index) => ({
    key: `k/${index}`,
    value: Buffer.alloc(bytes, fill),
  }));
}

describe.each(Object.entries(PLACES))('%s', (_name, place) => {
  it('gives back the last value of each key, in key order, after each opening', async () => {
    const key = fc.oneof(below(200).map(String), fc.constantFrom('a/b', 'a0', 'stage/0', 'fence', 'é'));
    const change = fc.record({ key, value: fc.uint8Array({ maxLength: 8 }) }, { requiredKeys: ['key'] });
    const property = fc.asyncProperty(listOf(listOf(change, 300), 3), async (writes) => {
      const open = place();
      for (const write of writes) {
        const store = await open();
        await store.write(write);
        await store.close();
      }
      expect(await contents(await open())).toEqual(expected(writes.flat()));
    });
    await fc.assert(property, { ...SEEDED, numRuns: 15 });
  });

  it.each([
    [127, 1],
    [128, 1],
    [25_000, 50],
    [12, 400_000],
  ])('takes and deletes %d values of %d bytes in one write', async (count, bytes) => {
    const open = place();
    for (const write of [many(count, bytes), many(count, 0).map(({ key }) => ({ key }))]) {
      const store = await open();
      await store.write(write);
      await store.close();
      expect(await contents(await open())).toEqual(expected(write));
    }
  });

  it('is open to one master at a time', async () => {
    const open = place();
    const store = await open();
    await expect(open()).rejects.toThrow(/another master/);
    await store.close();
  });
});

describe('etcd alone', () => {
  /** Lets a test stand between the store and etcd. */
  class Meddler extends Etcd {
    meddle: (<T>(send: () => Promise<T>) => Promise<T>) | undefined;

    override repeat<T>(request: Request<T>, signal: AbortSignal): Promise<T> {
      const send = (): Promise<T> => super.repeat(request, signal);
      return this.meddle ? this.meddle(send) : send();
    }
  }

  it.each([false, true])(
    'a leader that has lost its lease can do nothing (successor: %s)',
    async (succeeded) => {
      const [etcd, service] = [connected(), randomUUID()];
      const { store, lease } = await beginTerm(etcd, service);
      await store.write(many(1, 1));
      await store.confirm!();
      // Behind its back, as when it is frozen.
      await etcd.current.client.leaseClient.leaseRevoke({ ID: lease.id });
      const next = succeeded ? await beginTerm(etcd, service) : undefined;
      await next?.store.write(many(1, 1));
      await expect(store.confirm!()).rejects.toMatchObject({ code: 'UNAVAILABLE' });
      await expect(store.write(many(2, 2))).rejects.toMatchObject({ code: 'UNAVAILABLE' });
      await next?.store.close();
      expect(await contents((await beginTerm(etcd, service)).store)).toEqual(expected(many(1, 1)));
    },
  );

  it('a transaction that is repeated, or that arrives after the next, takes effect once', async () => {
    const [etcd, service] = [new Meddler([url]), randomUUID()];
    const { store } = await beginTerm(connected(etcd), service);
    let straggler: (() => Promise<unknown>) | undefined;
    etcd.meddle = (send) => (straggler ??= send)().then(send);
    await store.write(many(1, 1, 1));
    await store.write(many(1, 1, 2));
    await straggler!();
    etcd.meddle = undefined;
    await store.close();
    expect(await contents((await beginTerm(etcd, service)).store)).toEqual(expected(many(1, 1, 2)));
  });

  it('a large write that stops after any transaction has happened whole or not at all', async () => {
    const [before, write] = [many(200, 1, 1), many(300, 8000, 2)];
    const outcomes: boolean[] = [];
    for (let allowed = 0, finished = false; !finished; allowed++) {
      const [etcd, service] = [new Meddler([url]), randomUUID()];
      const { store } = await beginTerm(connected(etcd), service);
      await store.write(before);
      let left = allowed;
      etcd.meddle = (send) => (left-- > 0 ? send() : Promise.reject(new Error('the leader dies')));
      finished = (await Promise.allSettled([store.write(write)]))[0].status === 'fulfilled';
      etcd.meddle = undefined;
      await store.close();
      const found = await contents((await beginTerm(etcd, service)).store);
      outcomes.push(found.length === write.length);
      expect(found).toEqual(expected(outcomes.at(-1) ? write : before));
    }
    expect(outcomes.join()).toMatch(/^false(,false)+(,true){2,}$/);
  });
});
