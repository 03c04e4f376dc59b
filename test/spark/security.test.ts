import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { startSecure } from '../security/fixture.ts';
import { Authority, Secret } from '../support/credentials.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';
import { startDriver } from './support/fixture.ts';
import { FULL, VERSIONS } from './support/matrix.ts';
import { contents, shufflePairs } from './support/scenarios.ts';
import { localCluster, preferShoal } from './support/spark-driver.ts';

describe.each(VERSIONS)('Spark %s', (version) => {
  it('runs with a token and mutual TLS, and shows neither token nor credential', async () => {
    const [folder, events] = [temporaryFolder(), temporaryFolder()];
    const authority = new Authority(folder);
    const { cluster, secret } = await startSecure({
      config: { ...authority.issue('daemon'), 'tls.mutual': true },
    });
    const spark = await startDriver({ version, areas: ['rdd'] });
    await spark.open({ 'spark.master': 'local[2]' });
    const builtIn = contents(await shufflePairs(spark));

    const tls = Object.entries(authority.issue('spark')).map(
      ([key, file]) => [`spark.rss.${key}`, file] as const,
    );
    const conf = { ...preferShoal(cluster), ...Object.fromEntries(tls), 'spark.master': 'local[2]' };
    const token = secret.token('alice');
    await expect(spark.open(conf)).rejects.toThrow('spark.rss.auth.token');
    await expect(spark.open({ ...preferShoal(cluster), 'spark.master': 'local[2]' })).rejects.toThrow(
      'the master uses TLS',
    );
    const misnamed = { 'spark.rss.tls.serverName': 'other.example', 'spark.rss.rpc.timeout': '5s' };
    await expect(spark.open({ ...conf, ...misnamed })).rejects.toThrow('cannot reach the master');
    // Java offers a certificate only if its authority has the name that the master asks for.
    const stranger = new Authority(temporaryFolder()).issue('stranger');
    const untrusted = {
      'spark.rss.tls.cert.file': stranger['tls.cert.file'],
      'spark.rss.tls.key.file': stranger['tls.key.file'],
    };
    await expect(spark.open({ ...conf, ...untrusted })).rejects.toThrow(
      "the master needs a client's certificate",
    );

    await spark.open({
      ...conf,
      ...localCluster({ executors: 1, cores: 2 }),
      'spark.rss.auth.token': token,
      'spark.redaction.regex': 'password',
      'spark.eventLog.enabled': true,
      'spark.eventLog.compress': false,
      'spark.eventLog.rolling.enabled': false,
      'spark.eventLog.dir': events,
    });
    expect(contents(await shufflePairs(spark))).toEqual(builtIn);

    if (FULL) {
      const next = new Secret(folder, 'next');
      writeFileSync(secret.file, `${next.text}\n${secret.text}`);
      await sleep(15_000);
      writeFileSync(secret.file, next.text);
      await sleep(1500);
      expect(contents(await shufflePairs(spark))).toEqual(builtIn);
    }

    expect(await spark.run('support.Facts.counters')).toEqual({});
    await spark.close();
    const logged = readdirSync(events).map((name) => readFileSync(join(events, name), 'utf8'));
    expect(logged.join()).toContain('"spark.rss.auth.token":"*********(redacted)"');
    const shown = [...logged, spark.process.log, ...spark.process.executorLogs()].join();
    expect(shown).not.toContain(token);
    expect(shown).not.toMatch(/app\.[0-9a-f]{16}-\d+\.[0-9a-f]{64}/);
  });
});
