import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Outcome, shoal } from '../../../../test/support/command.ts';
import { temporaryFolder } from '../../../../test/support/temporary-folder.ts';

export type Files = Record<string, string[] | Buffer>;

export interface Migration extends Outcome {
  /** Its `conf/` is the folder that was written to. */
  readonly home: string;
  readonly files: Record<string, string>;
  /** The report's verdict and detail for a key. */
  readonly verdict: (key: string) => string | undefined;
}

export function writeFolder(folder: string, files: Files): void {
  mkdirSync(folder, { recursive: true });
  for (const [name, content] of Object.entries(files))
    writeFileSync(join(folder, name), Array.isArray(content) ? content.join('\n') : content);
}

export async function migrate(sources: Files, home = temporaryFolder()): Promise<Migration> {
  writeFolder(join(home, 'old'), sources);
  const outcome = await shoal(home, ['migrate', '--from', 'old', '--to', 'conf', '--jar', '/opt/shoal.jar']);
  const to = join(home, 'conf');
  const names = existsSync(to) ? readdirSync(to) : [];
  const rows = outcome.stdout.split('\n').map((line) => line.split(/ {2,}/));
  return {
    ...outcome,
    home,
    files: Object.fromEntries(names.map((name) => [name, readFileSync(join(to, name), 'latin1')])),
    verdict: (key) =>
      rows
        .find(([name]) => name === key)
        ?.slice(1)
        .join(': '),
  };
}

export function settingLines(text = ''): string[] {
  return text.split(/\r?\n/).filter((line) => line && !line.startsWith('#'));
}
