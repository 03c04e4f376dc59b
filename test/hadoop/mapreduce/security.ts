// Tokens, TLS, encryption and groups of masters.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { startGroup } from '../../ha/fixture.ts';
import { startSecure } from '../../security/fixture.ts';
import { emptied, waitFor } from '../../support/cluster-state.ts';
import { Authority } from '../../support/credentials.ts';
import { segmentsIn } from '../../support/store-files.ts';
import { CREDENTIAL, tlsSettings } from '../support/fixture.ts';
import { onShoal } from '../support/mapreduce-job.ts';
import type { Yarn } from '../support/yarn.ts';
import { Numbers } from './numbers.ts';

export function securityTests(yarn: () => Yarn): void {
  test('with a token, mutual TLS and encrypted intermediate data, nothing shows a secret or a record', async () => {
    const numbers = new Numbers(yarn()).hold('r0.0 end');
    const authority = new Authority(numbers.folder);
    const config = { ...authority.issue('daemon'), 'tls.mutual': true, 'worker.flush.maxAge': '1s' };
    const { cluster, secret } = await startSecure({ workers: 1, config });
    const token = secret.token('alice');
    const secrets = join(numbers.folder, 'secrets.json');
    writeFileSync(secrets, JSON.stringify({ 'shoal.auth.token': token }));
    const job = await numbers.start(
      {
        ...onShoal(cluster),
        ...tlsSettings(authority),
        'mapreduce.job.credentials.json': secrets,
        'mapreduce.job.encrypted-intermediate-data': true,
        'shoal.compression.codec': 'none',
      },
      { maps: 1 },
    );
    await numbers.reached('r0.0 end');
    const stored = (): Buffer =>
      Buffer.concat(segmentsIn(cluster.workerDirectories(0)[0]!).map((file) => readFileSync(file)));
    await waitFor('a flush', () => stored().length < 3e6 && 'too little is on disk');
    expect(stored().includes('padding')).toBe(false);
    numbers.release('r0.0 end');
    await numbers.check(job);
    expect(await job.counters()).toMatchObject({ MAPS_IN_SHOAL: 1 });
    const shown = job.output + job.records;
    expect(shown).toContain('<name>shoal.master</name>');
    expect(shown.includes(token)).toBe(false);
    expect(CREDENTIAL.test(shown)).toBe(false);
  });

  test("a token in the job's configuration is refused, and kept out of its history", async () => {
    const { cluster, secret } = await startSecure({ workers: 1 });
    const token = secret.token('alice');
    const job = await new Numbers(yarn()).start({ ...onShoal(cluster), 'shoal.auth.token': token });
    expect(await job.failed()).toContain('shoal.auth.token must not hold a token');
    expect(await job.attempts()).toEqual([]);
    expect(job.records).toContain('<name>shoal.master</name>');
    expect(job.records.includes(token)).toBe(false);
  });

  test('a job that is told of one master of three outlives it', async () => {
    const group = await startGroup({ workers: 1 });
    const first = await group.settled();
    const numbers = new Numbers(yarn()).hold('m0.0 start');
    const job = await numbers.start(onShoal({ address: group.addressOf(first) }), { maps: 1 });
    await numbers.reached('m0.0 start');
    await group.masters[first]!.kill();
    numbers.release('m0.0 start');
    await numbers.check(job);
    expect(await job.attempts()).toEqual(['m0.0', 'r0.0']);
    expect(await job.counters()).toMatchObject({ MAPS_IN_SHOAL: 1 });
    await emptied(group);
  });
}
