import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import type { Overview } from '#common/protocol/messages';
import { describeBytes } from '#common/quota';
import { plainText, printWarnings } from '#common/terminal/plain-text';
import { loadFromFlags } from '../options/settings.ts';
import { adminCommand, type AdminFlags, printAnswer, usingMasterOf } from './master-connection.ts';
import { describeRisks } from './risk.ts';
import { count, rate, TABLES } from './tables.ts';

export function overviewCommand(): Command {
  return adminCommand('overview', "show a cluster's load, and what is unhealthy now")
    .option('--watch', 'print a line at every rss.http.live.interval, until Ctrl-C')
    .action((flags: AdminFlags & { watch?: boolean }) =>
      flags.watch
        ? watch(flags)
        : printAnswer(flags, (master) => master.call('GetOverview', {}), formatOverview),
    );
}

function watch(flags: AdminFlags): Promise<void> {
  const loaded = loadFromFlags('tool', flags);
  printWarnings(loaded.warnings);
  return usingMasterOf(loaded, async ({ prompt, patient }) => {
    // It ends with its reader, such as `head`.
    let readerLeft = false;
    process.stdout.once('error', () => (readerLeft = true));
    for (let master = prompt; !readerLeft; master = patient) {
      const overview = await master.call('GetOverview', {});
      const time = new Date(overview.now!.timeMs).toISOString();
      const line =
        `${time}  ${loadOf(overview).join('  ')}  ${count(overview.problemCount, 'problem')}  ${describeRisks(overview.risks)}`.trimEnd();
      console.log(flags.json ? JSON.stringify(overview) : line);
      await sleep(loaded.settings['http.live.interval']);
    }
  });
}

function loadOf({ now }: Overview): string[] {
  const { pushRate, fetchRate, poolUsedBytes, poolBytes, storedBytes, freeBytes, slotsUsed, slots } = now!;
  return [
    `push ${rate(pushRate)}`,
    `fetch ${rate(fetchRate)}`,
    `pool ${describeBytes(poolUsedBytes)}/${describeBytes(poolBytes)}`,
    `disk ${describeBytes(storedBytes)}/${describeBytes(storedBytes + freeBytes)}`,
    `slots ${slotsUsed}/${slots}`,
  ];
}

function formatOverview(overview: Overview): string {
  const { cluster, workers, activeWorkers, applications, shuffles, problems, problemCount } = overview;
  const counts = [
    `${activeWorkers} of ${count(workers, 'worker')} active`,
    count(applications, 'application'),
    count(shuffles, 'shuffle'),
  ];
  const more = problemCount > problems.length ? `\nand ${problemCount - problems.length} more` : '';
  return [
    `Cluster ${plainText(cluster)}: ${counts.join(', ')}\n${loadOf(overview).join(', ')}`,
    describeRisks(overview.risks),
    overview.remoteBytes > 0 && `In the object store: ${describeBytes(overview.remoteBytes)}`,
    problemCount > 0 ? TABLES.problems(problems) + more : 'Nothing is unhealthy.',
  ]
    .filter(Boolean)
    .join('\n\n');
}
