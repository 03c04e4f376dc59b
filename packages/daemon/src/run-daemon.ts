import { once } from 'node:events';
import { existsSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from 'pino';
import { Registry } from 'prom-client';
import { formatAddress } from '#common/address';
import type { Daemon, DaemonContext, DaemonRole } from '#common/daemon';
import { hasCode, messageOf, ShoalError, toFailure } from '#common/errors';
import { VERSION } from '#common/installation';
import { Keyring } from '#common/security/keyring';
import { Tls } from '#common/security/tls';
import type { Settings } from '#common/settings/keys';
import { LiveSettings } from '#common/settings/live';
import type { LoadOptions } from '#common/settings/load';
import { Problems } from '#common/settings/problems';
import { checkSettings } from './check-settings.ts';
import type { HttpServer } from './http/server.ts';
import { openLog } from './log.ts';
import { CsvSink } from './metrics/csv-sink.ts';
import { processReader, registerProcessMetrics } from './metrics/process.ts';
import { loadRole, type StartDaemon } from './roles.ts';
import { StopSignals } from './stop-signals.ts';
import { acceptSupervision, type Report } from './supervision.ts';

/** What a stop may take beyond the flush that it waits for. */
const STOP_MARGIN_MS = 10_000;

export interface DaemonFlags {
  readonly logFile?: string;
  readonly logLevel: string;
  readonly readyFile?: string;
  readonly supervised?: boolean;
}

interface Run extends DaemonContext {
  readonly role: DaemonRole;
  readonly settings: Settings;
  readonly stop: StopSignals;
  readonly readyFile: string | undefined;
  readonly report: ((report: Report) => void) | undefined;
}

/** The process around a master or a worker: settings, log, signals and HTTP. It ends the process. */
export async function runDaemon(
  options: LoadOptions & { role: DaemonRole },
  flags: DaemonFlags,
): Promise<void> {
  const { role } = options;
  const report = flags.supervised ? acceptSupervision() : undefined;
  const stop = new StopSignals();
  let log: Logger | undefined;
  try {
    const problems = new Problems();
    const { settings, sources, warnings, csv } = await checkSettings(options, problems);
    problems.throwIfAny();
    log = await openLog(role, flags.logLevel, flags.logFile);
    for (const warning of warnings) {
      log.warn(warning);
      if (flags.logFile) console.error(`shoal: warning: ${warning}`);
    }
    process.on('uncaughtExceptionMonitor', (err) => log?.fatal({ err }, 'crashed'));
    // For the files that LevelDB and etcd make. A worker gives its own a mode.
    if (role === 'master') process.umask(0o077);
    const registry = new Registry();
    if (settings['metrics.system.enable']) registerProcessMetrics(registry, role);
    const live = new LiveSettings(settings, log, sources);
    await using _csv = csv && new CsvSink(registry, csv, log);
    await startAndStop(await loadRole(role), {
      live,
      role,
      settings,
      log,
      registry,
      stop,
      signal: stop.requested,
      keyring: Keyring.of(settings, log),
      tls: Tls.of(settings, log),
      report,
      readyFile: flags.readyFile,
    });
  } catch (error) {
    // The caller prints it, so a log on standard error would say it twice.
    if (flags.logFile) log?.fatal(messageOf(error));
    report?.({ event: 'failed', ...toFailure(error) });
    throw error;
  } finally {
    exitSoon();
  }
}

async function startAndStop(start: StartDaemon, run: Run): Promise<void> {
  const { role, settings, log, live, registry, signal, keyring, tls } = run;
  const { serveHttp } = await import('./http/server.ts');
  const portKey = `${role}.prometheus.metric.port` as const;
  let daemon: Daemon | undefined;
  let http: HttpServer | undefined;
  try {
    signal.throwIfAborted();
    const httpPort = (): number => http?.port ?? 0;
    const readProcess = processReader(httpPort);
    daemon = await start(settings, { log, live, registry, signal, keyring, tls, readProcess, httpPort });
    // Either may reject while HTTP is starting. They are awaited after that.
    void Promise.allSettled([daemon.started, daemon.ended]);
    http = await serveHttp(daemon, {
      port: settings[portKey],
      portKey,
      log,
      settings,
      keyring,
      tls,
      retries: role === 'master' ? settings['master.port.maxretry'] : 0,
      registry: settings['metrics.system.enable'] ? registry : undefined,
      signal,
    });
    await serve(daemon, http.port, run);
  } catch (error) {
    // Whatever an interrupted start throws, the operator asked for it.
    if (!signal.aborted) throw error;
  } finally {
    if (signal.aborted) log.info(messageOf(signal.reason));
    if (daemon && signal.aborted) await run.stop.handOver(daemon);
    if (daemon) await stopWithin(daemon, settings['flush.timeout']);
    await http?.close();
  }
  log.info('exiting');
}

/** Returns when the daemon should stop. */
async function serve(
  daemon: Daemon,
  httpPort: number,
  { log, signal, readyFile, report, tls }: Run,
): Promise<void> {
  signal.throwIfAborted();
  const over = Promise.race([once(signal, 'abort'), daemon.ended]);
  const httpHost = daemon.bindHost;
  report?.({ event: 'listening', address: daemon.address, httpHost, httpPort });
  if (!(await Promise.race([daemon.started.then(() => true), over.then(() => false)]))) return;

  const { address } = daemon;
  const http = `${tls ? 'https' : 'http'}://${formatAddress({ host: httpHost, port: httpPort })}`;
  const notice = daemon.notice?.();
  log.info({ address, http, version: VERSION }, notice ?? 'ready');
  if (readyFile) writeReadyFile(readyFile, [address, http, notice ?? []].flat(), log);
  report?.({ event: 'ready', address, httpHost, httpPort });
  await over;
}

/** A master must run on a full disk, so that data can be deleted. An empty file still says that it is ready. */
function writeReadyFile(file: string, words: readonly string[], log: Logger): void {
  try {
    writeFileSync(file, `${words.join(' ')}\n`);
  } catch (error) {
    if (!hasCode(error, 'ENOSPC', 'EDQUOT') || !existsSync(file)) throw error;
    log.warn(`${file} stays empty: ${messageOf(error)}`);
  }
}

async function stopWithin(daemon: Daemon, flushTimeoutMs: number): Promise<void> {
  const deadline = sleep(flushTimeoutMs + STOP_MARGIN_MS).then(() => {
    throw new ShoalError(
      'TIMEOUT',
      'the stop took longer than rss.flush.timeout, and data in memory may be unflushed',
    );
  });
  await Promise.race([daemon.stop(), deadline]);
}

const DISK_GRACE_MS = 5000;
const POLL_MS = 20;

/**
 * Ends the process whatever is still open. `process.exit` joins libuv's threads, and so would wait
 * for ever on one that a hung disk holds: then only a signal gets out.
 */
function exitSoon(waitedMs = 0): void {
  setTimeout(() => {
    if (!process.getActiveResourcesInfo().some((kind) => kind.startsWith('FSReq'))) process.exit();
    if (waitedMs < DISK_GRACE_MS) return exitSoon(waitedMs + POLL_MS);
    console.error('shoal: a disk operation has not returned, so the process is killing itself');
    process.kill(process.pid, 'SIGKILL');
  }, POLL_MS);
}
