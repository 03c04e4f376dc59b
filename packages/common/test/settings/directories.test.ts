import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it } from 'vitest';
import { type Directories, directories } from '#common/settings/directories';
import { textOf } from '#common/settings/keys';
import { loadSettings } from '#common/settings/load';
import { temporaryFolder } from '../../../../test/support/temporary-folder.ts';

function load(text: string) {
  const confFile = join(temporaryFolder(), 'rss-defaults.conf');
  writeFileSync(confFile, `rss.worker.base.dirs ${text}\n`);
  return loadSettings({ role: 'tool', confFile, env: {} }).settings;
}

it.each([
  '/a:disktype=SSD:capacity=100G:flushthread=8,/b',
  '/a/:FlushThread=8:Capacity=100GiB:DiskType=ssd:, /b,',
  '["/a : capacity = 100 gb : disktype = SSD : flushthread = 8", "/b"]',
])('reads %s', (text) => {
  const list: Directories = load(text)['worker.base.dirs'];
  expect([...list]).toEqual(['/a', '/b']);
  expect(list.options).toEqual({ '/a': { disktype: 'ssd', capacity: 100 * 2 ** 30, flushthread: 8 } });
});

it('keeps the options on the way to a thread and to a process', () => {
  const text = textOf(structuredClone(load('/a:disktype=MEMORY,/b:c,/d:capacity=1PB')), 'worker.base.dirs');
  expect(text).toBe('/a:disktype=memory,/b:c,/d:capacity=1024t');
  expect(directories.format(directories.parse(text)!)).toBe(text);
});

it.each([
  ['/a:disktyp=SSD', '/a has the option "disktyp"'],
  ['/a:SSD', '/a has the option "SSD"'],
  ['/a:capacity=1g:ssd', '/a has the option "ssd"'],
  ['/a:disktype=NVMe', 'the disktype of /a is "NVMe": expected one of ssd, hdd, memory'],
  ['/a:capacity=100', 'the capacity of /a is "100": expected a size of at least 8m'],
  ['/a:capacity', 'the capacity of /a is ""'],
  ['/a:capacity=1g;disktype=SSD', 'the capacity of /a is "1g;disktype=SSD"'],
  ['/a:capacity=1,5g', 'the capacity of /a is "1"'],
  ['/a:flushthread=0', 'the flushthread of /a is "0"'],
  ['/a:capacity=1g:capacity=2g', '/a has capacity twice'],
  ['/a,disktype=SSD', '"disktype=SSD" must follow its directory after a colon'],
  ['/a capacity=1g', '"capacity=1g" must follow its directory after a colon'],
  ['/a,:capacity=1g', 'expected directories'],
  ['/a:capacity=1g,/a', 'names the directory /a twice'],
])('refuses %s', (text, cause) => {
  expect(() => load(text)).toThrow(cause);
});

it('names a mistake in an argument too', () => {
  const overrides = { 'worker.base.dirs': '/a:disktyp=SSD' };
  expect(() => loadSettings({ role: 'tool', overrides, env: {} })).toThrow('/a has the option "disktyp"');
});
