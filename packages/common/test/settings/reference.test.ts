import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { settingsReference } from './reference.ts';

const PAGE = fileURLToPath(new URL('../../../../docs/configuration.md', import.meta.url));

test('docs/configuration.md matches the declarations ("npm run docs" rewrites it)', async () => {
  const [introduction] = readFileSync(PAGE, 'utf8').split(/(?<=-->\n)/);
  await expect(`${introduction}\n${settingsReference()}`).toMatchFileSnapshot(PAGE);
});
