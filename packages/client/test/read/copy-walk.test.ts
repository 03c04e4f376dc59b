import { expect, it, vi } from 'vitest';
import { ConnectionError } from '#common/data/data-connection';
import { ShoalError } from '#common/errors';
import type { Layout, ShuffleShape } from '#common/protocol/messages';
import { Process, World } from '../../../../test/simulator/world/world.ts';
import { CopyWalk, type Reading, type Source } from '../../src/read/copy-walk.ts';
import { AvoidList } from '../../src/session/avoid-list.ts';
import { ShuffleLayout } from '../../src/session/shuffle-layout.ts';

/** Each epoch is a string of its copies' workers. */
function layoutOf(version: number, ...epochs: string[]) {
  const copyOn = (name: string) => ({
    store: name,
    worker: name,
    incarnation: name,
    host: name,
    pushPort: 1,
    hostId: name,
    rack: '',
  });
  const locations = epochs.map((names, at) => ({ range: 0, epoch: at + 1, copies: [...names].map(copyOn) }));
  return { version, locations } as Layout;
}

function walkOn(...epochs: string[]) {
  const world = new World(1);
  const clock = new Process(world, 'client').clock;
  const layout = new ShuffleLayout({} as ShuffleShape, { hostId: 'near', rack: '' });
  layout.update(layoutOf(1, ...epochs));
  const session = {
    clock,
    avoided: new AvoidList(clock, 30_000),
    settings: { 'fetch.chunk.timeout': 5000 },
    connections: { forFetch() {} },
  };
  const view = {
    layout,
    session,
    shape: { id: 's' },
    tryRefresh: vi.fn(() => Promise.resolve()),
    refresh: () => Promise.resolve(),
    damage: { verify: vi.fn(() => Promise.resolve({ waitingFor: [] as string[], patienceMs: 20_000 })) },
  };
  const pinned = { resendTo() {}, checkStanding: vi.fn() };
  const walk = new CopyWalk({ view, pinned, signal: new AbortController().signal } as unknown as Reading, 0);
  /** Gives the workers that were tried until `use` returned true. */
  const run = (use: (name: string, source: Source) => boolean | void) =>
    world.run(async () => {
      let tried = '';
      for await (const source of walk.sources()) {
        tried += source.endpoint.worker;
        if (use(source.endpoint.worker, source)) break;
      }
      return tried;
    });
  return { world, view, pinned, walk, run };
}

it('tries one copy of each epoch, and only then the others', async () => {
  expect(await walkOn('ab', 'cd').run((name) => name === 'd')).toBe('acabcd');
});

it('passes over a silent worker until nothing else helps', async () => {
  const { walk, run } = walkOn('ab');
  let silences = 0;
  const tried = await run((name, source) => {
    if (name === 'a') walk.failed(source, new ConnectionError({ host: 'a', port: 1 }, 'silent', true));
    return name === 'a' && ++silences === 2;
  });
  expect(tried).toBe('abbba');
});

it('follows a copy that has moved, without a verification', async () => {
  const { view, run } = walkOn('a');
  view.tryRefresh.mockImplementation(() => Promise.resolve(view.layout.update(layoutOf(2, 'b'))));
  expect(await run((name) => name === 'b')).toBe('aab');
  expect(view.damage.verify).not.toHaveBeenCalled();
});

it('throws what no other copy would mend', async () => {
  const { walk, run } = walkOn('ab');
  const refusal = new ShoalError('PERMISSION_DENIED', 'no');
  await expect(run((_, source) => walk.failed(source, refusal))).rejects.toBe(refusal);
});

it.each([
  [[], 5000, 'its copies lack part of it'],
  [['worker a is away'], 25_000, 'worker a is away'],
])('gives up in time while the master waits for %j', async (waitingFor, leastMs, reason) => {
  const { world, view, run } = walkOn('a');
  view.damage.verify.mockResolvedValue({ waitingFor, patienceMs: 20_000 });
  const started = world.now;
  await expect(run(() => false)).rejects.toThrow(reason);
  expect(world.now - started).toSatisfy((ms: number) => ms >= leastMs && ms < leastMs + 3000);
});
