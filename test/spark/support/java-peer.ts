import { spawn } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { afterAll, beforeAll } from 'vitest';
import { sparkHome } from './distribution.ts';
import { jobsJar } from './jobs-jar.ts';
import { NEWEST } from './matrix.ts';
import { PLUGIN_JAR } from './spark-process.ts';

/** Runs one step of `io.shoal.it.client.Peer`. An error of the client's becomes a rejection with its fields. */
export type JavaPeer = (step: string, args?: object) => Promise<unknown>;

export interface PeerOptions {
  /** It runs with this in place of the jar that it is compiled against. */
  readonly clientJar?: string;
  /** Spark's jars whose names start so are left out. */
  readonly without?: string;
  readonly flags?: readonly string[];
}

/** Spark's jars only lend it LZ4, zstd, SLF4J and Jackson. `wrapper` is put before its command. */
export async function startJavaPeer(
  wrapper: readonly string[] = [],
  { clientJar = PLUGIN_JAR, without, flags: extraFlags = [] }: PeerOptions = {},
): Promise<{ java: JavaPeer; stop: () => void }> {
  const jars = join(await sparkHome(NEWEST), 'jars');
  const jar = await jobsJar(['client'], [PLUGIN_JAR, join(jars, '*')]);
  const lent = readdirSync(jars).filter((name) => !without || !name.startsWith(without));
  const classPath = [clientJar, ...lent.map((name) => join(jars, name))];
  const flags = ['-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC', '-cp', [jar, ...classPath].join(':')];
  const [program, ...words] = [...wrapper, 'java', ...extraFlags, ...flags, 'io.shoal.it.client.Peer'];
  const child = spawn(program, words, { stdio: ['pipe', 'pipe', 'inherit'] });
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  const java: JavaPeer = async (step, args) => {
    child.stdin.write(`${JSON.stringify({ do: step, ...args })}\n`);
    const line = await lines.next();
    if (line.done) throw new Error(`the Java peer ended during "${step}"`);
    const { value, error } = JSON.parse(line.value) as { value?: unknown; error?: object };
    if (error) throw Object.assign(new Error(JSON.stringify(error)), error);
    return value;
  };
  return { java, stop: () => void child.kill('SIGKILL') };
}

/** One JVM for all the tests of a file. */
export function sharedJavaPeer(): JavaPeer {
  let peer: Awaited<ReturnType<typeof startJavaPeer>> | undefined;
  beforeAll(async () => {
    peer = await startJavaPeer();
  });
  afterAll(() => peer?.stop());
  return (step, args) => peer!.java(step, args);
}
