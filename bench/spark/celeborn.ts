// Apache Celeborn as a peer, run by its own scripts from the installation in CELEBORN_HOME.
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, openSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { sum } from '#common/collections';
import { hasCode } from '#common/errors';
import { ScratchDirectories } from '#daemon/local/scratch-directories';
import { waitFor } from '../../test/support/cluster-state.ts';
import { freePort } from '../../test/support/ports.ts';
import { pluginConf, type Service, WORKERS } from './service.ts';

const HOST = '127.0.0.1';
const LOGGING = `<Configuration>
  <Appenders><Console name="out"/></Appenders>
  <Loggers><Root level="info"><AppenderRef ref="out"/></Root></Loggers>
</Configuration>`;

/** Its settings are the defaults, but for addresses, and for how soon it removes what Spark has released. */
export async function startCeleborn(home: string, spark: string): Promise<Service> {
  const jar = clientJar(home, spark);
  const scratch = await ScratchDirectories.create([tmpdir()]);
  const children: ChildProcess[] = [];
  const kill = (): void => children.forEach((child) => child.kill('SIGKILL'));
  process.once('exit', kill);
  const stop = async (): Promise<void> => {
    const running = children.filter(({ exitCode, signalCode }) => exitCode === null && signalCode === null);
    kill();
    await Promise.all(running.map((child) => once(child, 'exit')));
    await scratch.remove();
  };

  const port = await freePort();
  const disks: string[] = [];
  const launch = async (role: 'master' | 'worker'): Promise<number> => {
    const folder = join(scratch.paths[0]!, `${role}${children.length}`);
    const [log, disk] = [join(folder, 'log'), join(folder, 'disk')];
    mkdirSync(disk, { recursive: true });
    disks.push(disk);
    const settings = {
      'master.endpoints': `${HOST}:${port}`,
      'master.port': port,
      'master.heartbeat.worker.timeout': '40s',
      [`${role}.http.port`]: await freePort(),
      'worker.storage.dirs': disk,
    };
    const lines = Object.entries(settings).map(([key, value]) => `celeborn.${key} ${value}\n`);
    writeFileSync(join(folder, 'celeborn-defaults.conf'), lines.join(''));
    writeFileSync(join(folder, 'log4j2.xml'), LOGGING);
    const output = openSync(log, 'a');
    const child = spawn('bash', [join(home, 'sbin', `start-${role}.sh`)], {
      env: { ...process.env, ...environmentIn(folder) },
      stdio: ['ignore', output, output],
    });
    children.push(child);
    await waitFor(`Celeborn's ${role} to start`, () => {
      const text = readFileSync(log, 'utf8');
      if (child.exitCode !== null) throw new Error(`Celeborn's ${role} exited: ${text.slice(-2000)}`);
      return !/(Master|Worker) started/.test(text) && `its log ends: ${text.slice(-2000)}`;
    });
    return child.pid!;
  };

  try {
    const master = await launch('master');
    const workers = [];
    while (workers.length < WORKERS) workers.push(await launch('worker'));
    const storedBytes = (): number => sum(disks, bytesUnder);
    return {
      master,
      workers,
      conf: {
        ...pluginConf(jar),
        'spark.shuffle.manager': 'org.apache.spark.shuffle.celeborn.SparkShuffleManager',
        'spark.celeborn.master.endpoints': `${HOST}:${port}`,
        'spark.celeborn.client.spark.shuffle.fallback.policy': 'NEVER',
        'spark.celeborn.client.shuffle.expired.checkInterval': '1s',
      },
      storedBytes: () => Promise.resolve(storedBytes()),
      emptied: () => waitFor('Celeborn to remove its files', () => storedBytes() > 0 && 'some are left'),
      stop,
    };
  } catch (error) {
    await stop();
    throw error;
  }
}

/** With these, each script becomes its JVM, and writes nothing into the installation. */
function environmentIn(folder: string): NodeJS.ProcessEnv {
  return {
    CELEBORN_NO_DAEMONIZE: '1',
    CELEBORN_CONF_DIR: folder,
    CELEBORN_LOG_DIR: folder,
    CELEBORN_PID_DIR: folder,
    CELEBORN_LOCAL_IP: HOST,
    CELEBORN_LOCAL_HOSTNAME: HOST,
  };
}

function clientJar(home: string, spark: string): string {
  const folder = join(home, 'spark');
  const prefix = `celeborn-client-spark-${spark.split('.')[0]}-shaded`;
  const name = readdirSync(folder).find((one) => one.startsWith(prefix));
  if (name) return join(folder, name);
  throw new Error(`${folder} has no ${prefix} jar for Spark ${spark}: choose another version with --spark`);
}

/** A running worker may remove anything at any moment. */
function bytesUnder(path: string): number {
  try {
    const stats = statSync(path);
    return stats.isFile() ? stats.size : sum(readdirSync(path), (name) => bytesUnder(join(path, name)));
  } catch (error) {
    if (hasCode(error, 'ENOENT')) return 0;
    throw error;
  }
}
