import { existsSync } from 'node:fs';
import { runNodeOnLoopbackOnly } from '../../support/namespaces.ts';
import { install, PLUGIN_JAR } from './installation.ts';

/** Downloads these versions of Flink, and then runs Node where nothing more can be reached. */
export async function runOnLoopback(versions: readonly string[], args: readonly string[]): Promise<void> {
  if (!existsSync(PLUGIN_JAR)) throw new Error(`${PLUGIN_JAR} is missing: run "npm run build:flink"`);
  for (const version of versions) await install(version);
  runNodeOnLoopbackOnly(args);
}
