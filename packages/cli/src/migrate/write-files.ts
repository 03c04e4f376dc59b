import { existsSync, lstatSync, readFileSync, statSync } from 'node:fs';
import { mkdir, open, rm, rmdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { ShoalError } from '#common/errors';
import { explainingFailure } from '#common/runtime/file-error';
import type { NewFile } from './conversion.ts';

/** A daemon refuses a folder that has one of these beside `rss-defaults.conf`. */
const RIVALS = ['rss.yaml', 'rss.yml'];

function isThere(path: string): boolean {
  return lstatSync(path, { throwIfNoEntry: false }) !== undefined;
}

function holds(path: string, content: NewFile['content']): boolean {
  return existsSync(path) && statSync(path).isFile() && readFileSync(path).equals(Buffer.from(content));
}

/** Writes every file or none, and replaces nothing. One that is already as it should be is left alone. */
export function writeAllOrNothing(folder: string, files: readonly NewFile[]): Promise<void> {
  return explainingFailure(`write to ${folder}`, async () => {
    const missing = files.filter(({ name, content }) => !holds(join(folder, name), content));
    const names = missing.map(({ name }) => name);
    const obstacles = [...names, ...(names.includes('rss-defaults.conf') ? RIVALS : [])].filter((name) =>
      isThere(join(folder, name)),
    );
    if (obstacles.length > 0) {
      const message = `${folder} already has ${obstacles.join(', ')}, so nothing was written: give --to another folder`;
      throw new ShoalError('CONFLICT', message);
    }
    await create(folder, missing);
  });
}

async function create(folder: string, files: readonly NewFile[]): Promise<void> {
  const firstMade = await mkdir(folder, { recursive: true });
  const written: string[] = [];
  try {
    for (const { name, content, mode } of files) {
      const file = await open(join(folder, name), 'wx', mode);
      written.push(join(folder, name));
      await file.writeFile(content).finally(() => file.close());
    }
  } catch (error) {
    for (const path of written) await rm(path);
    for (let made = folder; firstMade && made.startsWith(firstMade); made = dirname(made)) await rmdir(made);
    throw error;
  }
}
