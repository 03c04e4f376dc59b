import { existsSync, readdirSync, readFileSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { temporaryFolder } from '../../../test/support/temporary-folder.ts';
import { openLog } from '../src/log.ts';

test('a full log continues in the next file, and the oldest files go', async () => {
  const folder = temporaryFolder();
  const file = (number: number): string => join(folder, `worker.${number}.log`);
  for (let number = 1; number <= 12; number++) writeFileSync(file(number), '');
  truncateSync(file(12), 64 * 2 ** 20);

  const log = await openLog('worker', 'info', join(folder, 'worker.log'));
  log.info('the last line of a file');
  await expect.poll(() => existsSync(file(13)) && readdirSync(folder).length).toBe(10);
  log.debug('below the level');
  log.warn('the first line of the next');
  expect(JSON.parse(readFileSync(file(13), 'utf8'))).toMatchObject({
    level: 'warn',
    msg: 'the first line of the next',
  });
});
