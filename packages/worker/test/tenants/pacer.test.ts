import { expect, it } from 'vitest';
import { MIB } from '#common/protocol/limits';
import { systemClock } from '#common/runtime/clock';
import { settle } from '../../../../test/support/property.ts';
import { Pacer } from '../../src/tenants/pacer.ts';

it('lets a flood begin one mebibyte a turn, but only beside another tenant', async () => {
  const turns: (() => void)[] = [];
  const pacer = new Pacer({ ...systemClock, now: () => 0, nextTurn: (action) => void turns.push(action) });
  const begun: string[] = [];
  const push = async (tenant: string): Promise<void> => {
    await pacer.admit(tenant, MIB);
    begun.push(tenant);
  };
  const take = async (): Promise<string> => settle().then(() => begun.splice(0).join());
  for (const tenant of ['flood', 'flood']) void push(tenant);
  expect(await take()).toBe('flood,flood');

  pacer.reading('small');
  for (const tenant of ['flood', 'flood', 'flood', 'small']) void push(tenant);
  expect(await take()).toBe('flood,small');
  for (const next of ['flood', 'flood', '']) {
    turns.pop()!();
    expect(await take()).toBe(next);
  }
  expect(turns).toEqual([]);
});
