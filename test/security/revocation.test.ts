import { join as joinPath } from 'node:path';
import { expect, it } from 'vitest';
import { Revocations } from '#master/state/revocations';
import { restartMaster } from '../support/cluster.ts';
import { ROOT, run } from '../support/command.ts';
import { api, auditIn, fileWith, outcome } from '../support/sign-in.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';
import { roundTrip, startSecure } from './fixture.ts';

it('revokes one token for good, and lets its running job go on', async () => {
  const audit = fileWith('');
  const { cluster, secret, join, command } = await startSecure({ config: { 'audit.file': audit } });
  const root = secret.token('root', { admin: true });
  const [leaked, other] = [secret.token('alice'), secret.token('alice', { lifeMs: 600_000 })];
  const job = await join('alice', { token: leaked });
  const revoked = await run(
    process.execPath,
    [joinPath(ROOT, 'bin/shoal'), 'revoke', '--master', cluster.address],
    {
      env: { RSS_HOME: temporaryFolder(), RSS_TOKEN: root },
      input: ` ${leaked}\r\n`,
    },
  );
  expect(revoked.stdout).toMatch(/^Token \w{32} of alice was revoked by root/);
  await restartMaster(cluster);

  for (const route of ['GET /cluster', 'GET /status'])
    expect(await outcome(api(cluster.master, route, leaked))).toMatch(/^401 the token was revoked/);
  await expect(join('alice', { token: leaked })).rejects.toThrow('the token was revoked');
  expect(await roundTrip(job)).toEqual(['a record']);
  const { tokenId } = (await api(cluster.master, 'GET /session', other)).body;
  const revoke = (token: unknown) => outcome(api(cluster.master, 'POST /revocations', root, { token }));
  expect(await revoke(other.slice(0, -5))).toMatch(/^404 there is nothing to revoke: the token is damaged/);
  expect(await revoke(tokenId)).toBe('ok');
  expect(await outcome(api(cluster.master, 'GET /cluster', other))).toMatch(/^401 the token was revoked/);
  expect((await command(['revoke', '--list'])).stdout.trim().split('\n')).toHaveLength(2);
  expect(auditIn(audit)).toMatchObject([
    { user: 'root', action: 'RevokeToken', request: { account: 'alice' } },
    { user: 'root', action: 'RevokeToken', request: { tokenId } },
  ]);
  expect(JSON.stringify(auditIn(audit)) + cluster.master.log).not.toContain(leaked);
});

it('keeps the list bounded', () => {
  const stored = new Set<string>();
  const list = new Revocations(({ key, value }) => void (value ? stored.add(key) : stored.delete(key)));
  const entry = (id: number, revokedBy: string, revokedMs = id) => ({
    tokenId: String(id),
    account: 'ldap:a',
    revokedBy,
    revokedMs,
    expiresMs: revokedMs + 1000,
    allSessions: false,
  });
  for (let id = 1; id <= 100; id++) list.signOut(entry(id, 'ldap:a'), id + 1000);
  expect(stored.size).toBe(21);
  const isEnded = (id: number): boolean => !!list.covering(String(id), { account: 'ldap:a', begunMs: id });
  expect([1, 50, 100, 101].map(isEnded)).toEqual([true, true, true, false]);

  for (let id = 1000; id < 51_000; id++) list.restore(entry(id, 'root', 200));
  expect(() => list.add(entry(0, 'root', 200))).toThrow('50000 tokens are revoked already');
  list.add(entry(0, 'root', 60_000));
  expect([...stored]).toEqual(['9-revocation/0']);
});
