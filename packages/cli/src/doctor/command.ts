import { type Command, Option } from 'commander';
import type { DaemonRole } from '#common/daemon';
import { ShoalError } from '#common/errors';
import type { LoadedSettings } from '#common/settings/load';
import { formatTable } from '#common/terminal/table';
import { adminCommand, type AdminFlags } from '../admin/master-connection.ts';
import { count } from '../admin/tables.ts';
import { loadFromFlags } from '../options/settings.ts';
import { checkCluster } from './cluster-checks.ts';
import { attempt, type Finding } from './finding.ts';
import { checkHost } from './host-checks.ts';
import { checkStore } from './store-check.ts';

const DAEMONS: Record<string, DaemonRole[]> = {
  both: ['master', 'worker'],
  master: ['master'],
  worker: ['worker'],
  client: [],
};

export function doctorCommand(): Command {
  return adminCommand(
    'doctor',
    'check the settings, this host and the cluster, with a tiny shuffle through each worker',
  )
    .addOption(
      new Option('--role <role>', 'what this host runs').choices(Object.keys(DAEMONS)).default('both'),
    )
    .action(async (flags: AdminFlags & { role: string }) => {
      const findings = await examine(flags, DAEMONS[flags.role]!);
      const rows = findings.map(({ result, check, detail }) => [result, check, detail]);
      console.log(
        flags.json
          ? JSON.stringify({ findings }, undefined, 2)
          : formatTable(['RESULT', 'CHECK', 'DETAIL'], rows),
      );
      const failed = findings.filter(({ result }) => result === 'failed').length;
      if (failed > 0) throw new ShoalError('UNAVAILABLE', `${count(failed, 'check')} failed`);
    });
}

async function examine(flags: AdminFlags, roles: readonly DaemonRole[]): Promise<Finding[]> {
  let loaded: LoadedSettings | undefined;
  const first = await attempt('settings', () => {
    loaded = loadFromFlags('tool', flags);
    return loaded.warnings.length > 0
      ? { warning: loaded.warnings.join('; ') }
      : 'every key is known, and every value is good';
  });
  if (!loaded) return [first];
  const host = await checkHost(roles, flags, loaded.settings);
  // A job's host may share the daemons' settings, but needs no way to the store.
  const store = roles.length > 0 ? await checkStore(loaded.settings) : [];
  return [first, ...host, ...store, ...(await checkCluster(loaded))];
}
