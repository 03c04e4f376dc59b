import { expect, test } from 'vitest';
import { shoal } from '../../../../test/support/command.ts';
import { migrate, settingLines } from './fixture.ts';

async function migrateKeys(...lines: string[]) {
  const keys = ['master.endpoints localhost', ...lines].map((line) => `celeborn.${line}`);
  const migration = await migrate({ 'celeborn-defaults.conf': keys });
  return { ...migration, settings: settingLines(migration.files['rss-defaults.conf']).slice(1) };
}

test('disks, S3 and the time to stop carry over, and no key does', async () => {
  const { settings, verdict, stdout, files, home } = await migrateKeys(
    'worker.storage.dirs /a:Capacity=1Ti:disktype=SSD:flushthread=8, /b:capacity=1G:capacity=1PB',
    'worker.graceful.shutdown.enabled true',
    'worker.graceful.shutdown.timeout 600s',
    'storage.availableTypes SSD,HDD,S3',
    'storage.s3.dir s3a://bucket/shuffle/',
    'storage.s3.endpoint.region eu-west-1',
    'hadoop.fs.s3a.endpoint localhost:9000',
    'hadoop.fs.s3a.connection.ssl.enabled false',
    'hadoop.fs.s3a.path.style.access true',
    'hadoop.fs.s3a.access.key hunter2',
    'hadoop.fs.s3a.secret.key hunter2',
  );
  expect(settings).toEqual([
    'rss.worker.base.dirs /a:capacity=1t:disktype=ssd:flushthread=8,/b:capacity=1024t',
    'rss.worker.drain.timeout 10min',
    'rss.storage.remote s3://bucket/shuffle',
    'rss.storage.remote.endpoint http://localhost:9000',
    'rss.storage.remote.pathStyle true',
  ]);
  expect(verdict('celeborn.hadoop.fs.s3a.secret.key')).toMatch(/^unsupported: .*AWS_SECRET_ACCESS_KEY/);
  expect(verdict('celeborn.storage.s3.endpoint.region')).toMatch(/^unsupported: .*AWS_REGION/);
  expect(stdout + Object.values(files).join()).not.toContain('hunter2');
  expect(await shoal(home, ['config'])).toMatchObject({ code: 0 });
});

test('an address that holds a key is neither copied nor shown', async () => {
  const { settings, stdout, stderr, verdict } = await migrateKeys(
    'storage.availableTypes S3',
    'storage.s3.dir s3a://id:hunter2/x@bucket/shuffle',
    'hadoop.fs.s3a.endpoint https://id:hunter2@localhost',
  );
  expect(settings).toEqual([]);
  expect(verdict('celeborn.storage.s3.dir')).toMatch(/^unsupported: .*with no key in it/);
  expect(stdout + stderr).not.toContain('hunter2');
});

test('what was off stays off, and other stores get advice', async () => {
  const { settings, verdict } = await migrateKeys(
    'storage.availableTypes HDD,HDFS',
    'storage.s3.dir s3a://bucket',
    'storage.hdfs.dir hdfs://name/celeborn',
    'storage.oss.dir oss://bucket',
    'worker.graceful.shutdown.timeout 600s',
  );
  expect(settings).toEqual([]);
  expect(verdict('celeborn.storage.s3.dir')).toMatch(/^not needed: .*does not have S3/);
  expect(verdict('celeborn.storage.hdfs.dir')).toMatch(/^unsupported: .*file:\/\//);
  expect(verdict('celeborn.storage.oss.dir')).toMatch(/^unsupported: .*rss.storage.remote.endpoint/);
});
