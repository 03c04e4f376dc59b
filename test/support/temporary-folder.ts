import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';

/** A folder that lasts as long as the current test. Its name has a space, which catches bad quoting. */
export function temporaryFolder(): string {
  const path = realpathSync(mkdtempSync(join(tmpdir(), 'shoal test-')));
  onTestFinished(() => rmSync(path, { recursive: true, force: true }));
  return path;
}
