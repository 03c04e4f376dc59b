import { expect, it } from 'vitest';
import { Process, World } from '../../../../test/simulator/world/world.ts';
import { runningClock } from '../../src/runtime/running-clock.ts';
import { deferred, sleep, Wakeup, within } from '../../src/runtime/waiting.ts';

const NEVER = new Promise<never>(() => undefined);

/** A process that stands still for each of these spans of virtual time. */
function stalling(...spans: [fromMs: number, toMs: number][]) {
  const world = new World(1);
  const process = new Process(world, 'host');
  for (const [fromMs, toMs] of spans) {
    world.after(fromMs, () => process.freeze());
    world.after(toMs, () => process.thaw());
  }
  const endOf = (wait: () => Promise<unknown>) =>
    world.run(() => Promise.allSettled([wait()]).then(() => world.now));
  return { world, process, clock: process.clock, endOf };
}

it('ends a wait on time when nothing stalls', async () => {
  const { clock, endOf } = stalling();
  expect(await endOf(() => within(clock, 5030, 'it', NEVER))).toBe(5030);
});

it('moves a deadline by the length of each stall, less a quarter of a second at most', async () => {
  for (const kind of ['within', 'until']) {
    const { clock, endOf } = stalling([1010, 61_010], [62_000, 92_000]);
    const endMs = await endOf(() =>
      kind === 'within' ? within(clock, 5000, 'it', NEVER) : new Wakeup(clock).until(() => false, 5000),
    );
    expect(endMs).toBeGreaterThanOrEqual(94_500);
    expect(endMs).toBeLessThanOrEqual(95_000);
  }
});

it('takes a reply that came during a stall, however short the deadline', async () => {
  const { world, process, clock } = stalling([1, 10_000]);
  const reply = deferred<string>();
  process.after(30, () => reply.resolve('reply'));
  expect(await world.run(() => within(clock, 20, 'it', reply.promise))).toBe('reply');
});

it('still ends a wait in a process that stalls again and again', async () => {
  const spans = Array.from({ length: 100 }, (_, at): [number, number] => [at * 1000 + 1, at * 1000 + 1000]);
  const { clock, endOf } = stalling(...spans);
  expect(await endOf(() => within(clock, 2000, 'it', NEVER))).toBeLessThan(12_000);
});

it('lets a stall count towards a pause', async () => {
  const { clock, endOf } = stalling([100, 10_000]);
  expect(await endOf(() => sleep(clock, 5000))).toBe(10_000);
});

it('counts idle time in full, with no timer of its own', async () => {
  const { world, clock } = stalling();
  const running = runningClock(clock);
  const before = running.now();
  await world.run(() => world.sleep(600_000));
  expect(running.now() - before).toBe(600_000);
  expect(world.events).toBeLessThan(10);
});
