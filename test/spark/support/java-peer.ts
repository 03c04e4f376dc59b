import { spawn } from 'node:child_process';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { afterAll, beforeAll } from 'vitest';
import { ROOT } from './cache.ts';
import { sparkHome } from './distribution.ts';
import { jobsJar } from './jobs-jar.ts';
import { NEWEST } from './matrix.ts';

/** Runs one step of `io.shoal.it.client.Peer`. An error of the client's becomes a rejection with its fields. */
export type JavaPeer = (step: string, args?: object) => Promise<unknown>;

/** One JVM for all the tests of a file. Spark's jars only lend it LZ4, SLF4J and Jackson. */
export function sharedJavaPeer(): JavaPeer {
  let peer: JavaPeer;
  let stop: (() => unknown) | undefined;
  beforeAll(async () => {
    const classPath = [
      join(ROOT, 'spark/target/shoal-spark.jar'),
      join(await sparkHome(NEWEST), 'jars', '*'),
    ];
    const jar = await jobsJar(['client'], classPath);
    const flags = ['-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC', '-cp', [jar, ...classPath].join(':')];
    const child = spawn('java', [...flags, 'io.shoal.it.client.Peer'], {
      stdio: ['pipe', 'pipe', 'inherit'],
    });
    stop = () => child.kill('SIGKILL');
    const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
    peer = async (step, args) => {
      child.stdin.write(`${JSON.stringify({ do: step, ...args })}\n`);
      const line = await lines.next();
      if (line.done) throw new Error(`the Java peer ended during "${step}"`);
      const { value, error } = JSON.parse(line.value) as { value?: unknown; error?: object };
      if (error) throw Object.assign(new Error(JSON.stringify(error)), error);
      return value;
    };
  });
  afterAll(() => stop?.());
  return (step, args) => peer(step, args);
}
