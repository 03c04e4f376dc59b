import { expect, it } from 'vitest';
import { openObjectStore } from '#common/remote/open';
import { type Role, type Settings, textOf } from '#common/settings/keys';
import { loadSettings } from '#common/settings/load';

function load(env: Record<string, string>, role: Role = 'master'): Settings {
  return loadSettings({ role, env }).settings;
}

it.each([
  ['s3://bucket', 's3://bucket'],
  ['s3://bucket/', 's3://bucket'],
  ['S3://bucket//a/./b//', 's3://bucket/a/b'],
  ['s3a://my.bucket/Team A/数据@1%20', 's3://my.bucket/Team A/数据@1%20'],
  ['file:/mnt/nfs/', 'file:///mnt/nfs'],
  ['FILE://localhost/mnt//my%20share', 'file:///mnt/my share'],
  ['file:///mnt/100%', 'file:///mnt/100%25'],
])('reads %s as %s', (typed, plain) => {
  const settings = load({ RSS_STORAGE_REMOTE: typed });
  expect(textOf(settings, 'storage.remote')).toBe(plain);
  expect(load({ RSS_STORAGE_REMOTE: plain })['storage.remote']).toEqual(settings['storage.remote']);
});

it.each([
  ['s3://bucket/a/../b', 'may not hold ".."'],
  ['file:///mnt/%2e%2e/etc', 'may not hold ".."'],
  ['s3://', 'expected s3://BUCKET/PREFIX'],
  ['s3://minio:9000/bucket', 'the server is rss.storage.remote.endpoint'],
  ['s3://bucket/${CLUSTER}', 'no variables'],
  [`s3://bucket/${'é'.repeat(257)}`, 'up to 512 bytes'],
  ['hdfs://namenode:8020/shuffle', 'mount that file system'],
  ['gs://bucket', 'rss.storage.remote.endpoint'],
  ['file://mnt/nfs', 'three slashes'],
  ['/mnt/nfs', 'file:///PATH'],
])('refuses %s', (typed, advice) => {
  expect(() => load({ RSS_STORAGE_REMOTE: typed })).toThrow(advice);
});

it.each([
  ['storage.remote', 's3://KEY:hunter2@bucket/a'],
  ['storage.remote', 's3a://KEY:hunter2/x+y@bucket'],
  ['storage.remote', 's3://KEY:hunter2/bucket'],
  ['storage.remote', 's3://bucket/a?secret=hunter2'],
  ['storage.remote', 'KEY:hunter2@bucket'],
  ['storage.remote.endpoint', 'https://KEY:hunter2@minio:9000'],
  ['storage.remote.endpoint', 'https://KEY:12/hunter2@minio'],
])('refuses credentials in rss.%s without showing them: %s', (key, typed) => {
  const loading = (): unknown => loadSettings({ role: 'master', env: {}, overrides: { [key]: typed } });
  expect(loading).toThrow('AWS_SECRET_ACCESS_KEY');
  expect(loading).not.toThrow('hunter2');
});

it('takes an endpoint as a URL', () => {
  const endpoint = (text: string): unknown =>
    load({ RSS_STORAGE_REMOTE: 's3://bucket', RSS_STORAGE_REMOTE_ENDPOINT: text })['storage.remote.endpoint'];
  expect(endpoint('HTTP://MinIO:9000/')).toBe('http://minio:9000');
  expect(endpoint('https://[::1]:9000')).toBe('https://[::1]:9000');
  expect(() => endpoint('minio:9000')).toThrow('such as http://minio:9000');
});

it('refuses, on a daemon, a setting that would do nothing', () => {
  const endpoint = { RSS_STORAGE_REMOTE_ENDPOINT: 'http://minio:9000' };
  expect(() => load(endpoint)).toThrow('needs an s3:// address');
  expect(() => load({ RSS_STORAGE_REMOTE: 'file:///mnt', RSS_STORAGE_REMOTE_PATHSTYLE: 'false' })).toThrow(
    'needs an s3:// address',
  );
  expect(() => load({ RSS_STORAGE_REMOTE_CACHE: '8m' })).toThrow('needs rss.storage.remote');
  expect(() => load(endpoint, 'client')).not.toThrow();
});

it('opens no store unless one is named', async () => {
  expect(await openObjectStore(load({}))).toBeUndefined();
});
