import { Command } from 'commander';
import { findApplication } from './find-application.ts';
import { adminCommand, type AdminFlags, printAnswer } from './master-connection.ts';
import { removeApplication, removeShuffle } from '#common/control/admin-calls';

export function excludeCommand(): Command {
  return workerAction('Exclude', 'give a worker no new data; it still serves what it holds');
}

export function includeCommand(): Command {
  return workerAction('Include', 'end an exclusion, or call off a decommission');
}

function workerAction(method: 'Exclude' | 'Include', description: string): Command {
  return adminCommand(method.toLowerCase(), description)
    .argument('<worker>', 'its id, HOST or HOST:PORT')
    .action((worker: string, flags: AdminFlags) =>
      printAnswer(
        flags,
        (master) => master.call(method, { worker }),
        ({ id, state, excluded }) =>
          `Worker ${id} is ${state}${excluded && state !== 'excluded' ? ', and excluded' : ''}.`,
      ),
    );
}

export function forgetCommand(): Command {
  return adminCommand('forget', 'take a lost worker off the list')
    .argument('<worker>', 'its id, HOST or HOST:PORT')
    .option('--force', 'even if it holds the only copy of some data')
    .action((worker: string, flags: AdminFlags & { force?: boolean }) =>
      printAnswer(
        flags,
        (master) => master.call('ForgetWorker', { worker, force: flags.force }),
        () => 'The worker is forgotten.',
      ),
    );
}

export function removeCommand(): Command {
  const application = adminCommand('application', 'remove an application and all its data')
    .argument('<application>', "its key, its id or its engine's id")
    .action((name: string, flags: AdminFlags) =>
      printAnswer(
        flags,
        async (master) => removeApplication(master, (await findApplication(master, name)).key),
        () => 'The application is removed.',
      ),
    );
  const shuffle = adminCommand('shuffle', 'remove a shuffle and its data')
    .argument('<shuffle>', 'its id')
    .action((id: string, flags: AdminFlags) =>
      printAnswer(
        flags,
        (master) => removeShuffle(master, id),
        () => 'The shuffle is removed.',
      ),
    );
  const command = new Command('remove').description(
    'remove an application or a shuffle, whose jobs then fail',
  );
  return command.addCommand(application).addCommand(shuffle);
}
