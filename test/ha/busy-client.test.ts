import { expect, it } from 'vitest';
import { readTexts } from '../sdk/fixture.ts';
import { stall } from '../support/stall.ts';
import { startGuardedGroup } from './guarded-group.ts';

it('a client that computes through a takeover keeps its data, with a secret and mutual TLS', async () => {
  const { group, shuffle } = await startGuardedGroup(6000);
  // Only the leader has heard the worker register.
  const leader = group.masters.find(({ log }) => log.includes('worker registered'))!;
  leader.signal('SIGSTOP');
  stall(20_000);
  expect(await readTexts(shuffle)).toEqual(['kept']);
});
