import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { ROOT } from '../../support/cache.ts';
import { onLoopbackOnly } from '../../support/namespaces.ts';
import { install, PLUGIN_JAR } from './installation.ts';

/** Downloads these versions of Flink, and then runs Node where nothing more can be reached. */
export async function runOnLoopback(versions: readonly string[], args: readonly string[]): Promise<void> {
  if (!existsSync(PLUGIN_JAR)) throw new Error(`${PLUGIN_JAR} is missing: run "npm run build:flink"`);
  for (const version of versions) await install(version);
  const [program, ...rest] = onLoopbackOnly([process.execPath, ...args]);
  const { status, error } = spawnSync(program!, rest, { cwd: ROOT, stdio: 'inherit' });
  if (error) throw error;
  process.exitCode = status ?? 1;
}
