import { Command, CommanderError } from 'commander';
import { hasCode, messageOf } from '#common/errors';
import { refuseDroppedArguments } from './options/dropped-arguments.ts';
import { VERSION } from '#common/installation';
import { plainText } from '#common/terminal/plain-text';

const EXIT_FAILURE = 1;
const EXIT_USAGE = 2;

/** Each command is loaded on demand, so that a daemon carries no job code and `shoal config` no gRPC. */
const COMMANDS = new Map<string, () => Promise<Command>>([
  ['master', async () => (await import('./run/daemons.ts')).masterCommand()],
  ['worker', async () => (await import('./run/daemons.ts')).workerCommand()],
  ['local', async () => (await import('./run/local.ts')).localCommand()],
  ['config', async () => (await import('./admin/config.ts')).configCommand()],
  ['plan', async () => (await import('./deploy/plan.ts')).planCommand()],
  ['doctor', async () => (await import('./doctor/command.ts')).doctorCommand()],
  ['health', async () => (await import('./deploy/health.ts')).healthCommand()],
  ['hosts', async () => (await import('./deploy/hosts-command.ts')).hostsCommand()],
  ['status', async () => (await import('./admin/status.ts')).statusCommand()],
  ['overview', async () => (await import('./admin/overview.ts')).overviewCommand()],
  ['list', async () => (await import('./admin/list.ts')).listCommand()],
  ['show', async () => (await import('./admin/show.ts')).showCommand()],
  ['history', async () => (await import('./admin/history.ts')).historyCommand()],
  ['exclude', async () => (await import('./admin/actions.ts')).excludeCommand()],
  ['include', async () => (await import('./admin/actions.ts')).includeCommand()],
  ['decommission', async () => (await import('./admin/decommission.ts')).decommissionCommand()],
  ['forget', async () => (await import('./admin/actions.ts')).forgetCommand()],
  ['remove', async () => (await import('./admin/actions.ts')).removeCommand()],
  ['set', async () => (await import('./admin/live-settings.ts')).setCommand()],
  ['log-level', async () => (await import('./admin/live-settings.ts')).logLevelCommand()],
  ['quota', async () => (await import('./admin/quota.ts')).quotaCommand()],
  ['secret', async () => (await import('./admin/credentials.ts')).secretCommand()],
  ['token', async () => (await import('./admin/credentials.ts')).tokenCommand()],
  ['sign-in', async () => (await import('./admin/sign-in.ts')).signInCommand()],
  ['sign-out', async () => (await import('./admin/sign-in.ts')).signOutCommand()],
  ['whoami', async () => (await import('./admin/sign-in.ts')).whoamiCommand()],
  ['revoke', async () => (await import('./admin/sign-in.ts')).revokeCommand()],
  ['spark-conf', async () => (await import('./spark/command.ts')).sparkConfCommand()],
  ['migrate', async () => (await import('./migrate/command.ts')).migrateCommand()],
  ['sort', async () => (await import('./run/sort.ts')).sortCommand()],
  ['bench', async () => (await import('./run/bench.ts')).benchCommand()],
]);

async function buildProgram(requested = ''): Promise<Command> {
  const program = new Command('shoal')
    .description(
      'A remote shuffle service: map tasks push partitioned records, and reduce tasks read them back.',
    )
    .version(VERSION)
    .configureOutput({
      outputError: (text) => console.error(`shoal: ${oneLine(text.replace(/^error: /, ''))}`),
    })
    .exitOverride();
  const only = COMMANDS.get(requested);
  for (const load of only ? [only] : COMMANDS.values()) {
    const command = await load();
    for (const one of [command, ...command.commands])
      refuseDroppedArguments(one.copyInheritedSettings(program));
    program.addCommand(command);
  }
  return program;
}

function oneLine(text: string): string {
  return plainText(text.trim().replace(/\s*\n\s*/g, ' '));
}

// `shoal config | head` is no failure.
process.stdout.on('error', (error) => {
  if (hasCode(error, 'EPIPE')) return;
  console.error(`shoal: cannot write to standard output: ${messageOf(error)}`);
  process.exitCode = EXIT_FAILURE;
});

try {
  const program = await buildProgram(process.argv[2]);
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : EXIT_USAGE;
  } else {
    console.error(`shoal: ${oneLine(messageOf(error))}`);
    // A command that was interrupted has already chosen its code.
    process.exitCode ||= EXIT_FAILURE;
  }
}
