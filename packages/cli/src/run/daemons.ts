import { setFlagsFromString } from 'node:v8';
import { Command, Option } from 'commander';
import { LOG_LEVELS } from '#common/settings/log-rules';
import { type DaemonFlags, runDaemon } from '#daemon/run-daemon';
import { loadOptionsOf, type SettingsFlags, withSettingsOptions } from '../options/settings.ts';

type Flags = DaemonFlags & SettingsFlags;

function daemonCommand(name: string): Command {
  return withSettingsOptions(new Command(name))
    .option(
      '--log-file <file>',
      'log to numbered files by this name, with rotation (default: standard error)',
    )
    .addOption(new Option('--log-level <level>').choices(LOG_LEVELS).default('info'))
    .option('--ready-file <file>', 'write the addresses to this file once the daemon can serve')
    .addOption(new Option('--supervised', 'report to the parent over IPC, and die with it').hideHelp());
}

export function masterCommand(): Command {
  return daemonCommand('master')
    .description('run a master in the foreground, until SIGTERM or SIGINT')
    .action((flags: Flags) => runDaemon(loadOptionsOf('master', flags), flags));
}

export function workerCommand(): Command {
  return daemonCommand('worker')
    .description(
      'run a worker in the foreground, until SIGINT (at once), SIGTERM (its data is secured) or SIGUSR2 (for good)',
    )
    .argument('[master]', 'rss://HOST:PORT (default: rss.master.address)')
    .action((master: string | undefined, flags: Flags) => {
      // V8 counts buffers against a limit that it keeps just above the small heap, so each flush would cost a full collection.
      setFlagsFromString('--heap-growing-percent=150');
      return runDaemon(loadOptionsOf('worker', { ...flags, master }), flags);
    });
}
