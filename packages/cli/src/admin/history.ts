import { Command, Option } from 'commander';
import type { MasterClient } from '#common/control/master-client';
import { hasCode, ShoalError } from '#common/errors';
import { JOB_SORTS } from '#common/protocol/history';
import { parseId } from '#common/protocol/ids';
import type { Act, JobReport, JobSummary, ShuffleSummary } from '#common/protocol/messages';
import { describeDuration } from '#common/protocol/times';
import { describeBytes } from '#common/quota';
import { parsePeriod } from '#common/settings/moment';
import { integer } from '#common/settings/value-types';
import { parsedAs } from '#common/terminal/option-types';
import { plainText } from '#common/terminal/plain-text';
import { formatCsv } from './csv.ts';
import { findApplication } from './find-application.ts';
import { adminCommand, type AdminFlags, printAnswer } from './master-connection.ts';
import { table, TABLES } from './tables.ts';

interface PageFlags extends AdminFlags {
  readonly csv?: boolean;
  readonly search?: string;
  readonly offset: number;
  readonly limit: number;
}

type JobFlags = PageFlags & Partial<Record<'user' | 'from' | 'to' | 'sort', string>> & { desc?: boolean };

const time = (timeMs: number): string => (timeMs ? new Date(timeMs).toISOString() : '');
const delay = (delayMs: number): string => (delayMs > 0 ? describeDuration(delayMs) : '');

const JOB_COLUMNS: Parameters<typeof table<JobSummary>>[0] = {
  KEY: (one) => one.key,
  NAME: (one) => one.name,
  USER: (one) => one.user,
  'ENGINE-ID': ({ origin }) => origin?.id,
  STATE: (one) => one.state,
  ENDED: (one) => time(one.endedMs),
  TOOK: (one) => describeDuration(one.durationMs),
  SHUFFLES: (one) => one.shuffles,
  BYTES: ({ figures }) => describeBytes(figures!.bytes),
};
const JOBS = table<JobSummary>({ ...JOB_COLUMNS, CAUSE: (one) => one.cause });

const SHUFFLES = table<ShuffleSummary>({
  SHUFFLE: (one) => one.name || one.origin?.stage || one.id,
  STARTED: (one) => time(one.startedMs),
  WRITING: (one) => (one.writtenMs ? describeDuration(one.writtenMs - one.startedMs) : ''),
  BYTES: ({ figures, measured }) => (measured ? '' : '~') + describeBytes(figures!.bytes),
  RECORDS: ({ figures, measured }) => (measured ? figures!.records : ''),
  SKEW: ({ skew }) => (skew ? `${skew.ratio.toFixed(1)}x ${skew.measure} in ${skew.partition}` : ''),
  RETRIES: ({ figures }) => figures!.retries,
  LOST: ({ figures }) => figures!.lostMaps,
  RERUN: ({ figures }) => figures!.rerunMaps,
  'MEMORY-WAIT': ({ figures }) => delay(figures!.memoryWaitMs),
  'DISK-WAIT': ({ figures }) => delay(figures!.diskWaitMs),
  'QUOTA-WAIT': ({ figures }) => delay(figures!.quotaWaitMs),
});

const ACTS = table<Act>({
  TIME: (one) => time(one.timeMs),
  USER: (one) => one.user,
  ACTION: (one) => one.action,
  REQUEST: (one) => one.request,
  FAILURE: (one) => one.failure,
});

export function historyCommand(): Command {
  const list = paged('list', 'finished applications, the last to end first')
    .option('--user <user>', "only this tenant's")
    .option('--from <time>', 'only those that ran since a time such as "2026-05-31 22:00", or 12h ago')
    .option('--to <time>', 'only those that ran before such a time')
    .addOption(new Option('--sort <field>', 'a field of the JSON').choices([...JOB_SORTS.keys()]))
    .option('--desc', 'in descending order')
    .action((flags: JobFlags) => {
      const { offset, limit, search, sort, desc: descending, user } = flags;
      const request = { list: { offset, limit, search, sort, descending }, user, ...parsePeriod(flags) };
      return printAnswer(
        flags,
        (master) => master.call('ListHistory', request),
        ({ jobs, total }) =>
          withRest(flags, jobs, total, flags.csv ? formatCsv('JobSummary', jobs) : JOBS(jobs)),
      );
    });
  const show = adminCommand('show', "an application's shuffles and events, and what slowed it")
    .argument('<application>', "its key, or its id, name or engine's id for the latest that has it")
    .action((name: string, flags: AdminFlags) =>
      printAnswer(
        flags,
        async (master) => master.call('GetJob', { job: await findKey(master, name) }),
        formatJob,
      ),
    );
  const acts = paged('acts', 'who did which administrative act, newest first').action((flags: PageFlags) =>
    printAnswer(
      flags,
      (master) => master.call('ListActs', { offset: flags.offset, limit: flags.limit, search: flags.search }),
      ({ acts: all, total }) => withRest(flags, all, total, flags.csv ? formatCsv('Act', all) : ACTS(all)),
    ),
  );
  const command = new Command('history').description('list finished applications, and see what slowed one');
  return command.addCommand(list, { isDefault: true }).addCommand(show).addCommand(acts);
}

function paged(name: string, description: string): Command {
  return adminCommand(name, description)
    .addOption(new Option('--csv', 'print CSV').conflicts('json'))
    .option('--search <text>', 'only those with this in some text')
    .option('--offset <count>', 'how many to skip', parsedAs(integer(0, 2 ** 32 - 1)), 0)
    .option('--limit <count>', 'how many to show', parsedAs(integer(1, 1000)), 100);
}

function withRest<Text>({ offset }: PageFlags, page: readonly object[], total: number, text: Text): Text {
  const next = offset + page.length;
  if (next < total) console.error(`shoal: ${total - next} more follow: use --offset ${next}`);
  return text;
}

async function findKey(master: MasterClient, wanted: string): Promise<string> {
  if (parseId(wanted)) return wanted;
  try {
    return (await findApplication(master, wanted)).key;
  } catch (error) {
    if (!hasCode(error, 'NOT_FOUND')) throw error;
  }
  const { jobs } = await master.call('ListHistory', { list: { search: wanted } });
  const found = jobs.find(({ id, name, origin }) => [id, name, origin?.id].includes(wanted));
  if (found) return found.key;
  throw new ShoalError(
    'NOT_FOUND',
    `the history has no application ${JSON.stringify(wanted)}: "shoal history" lists them`,
  );
}

function formatJob({ job, shuffles, events, acts }: JobReport): string {
  return [
    table(JOB_COLUMNS)([job!]),
    plainText(job!.cause || 'The figures show nothing that slowed it.'),
    shuffles.length > 0 && SHUFFLES(shuffles),
    shuffles.length < job!.shuffles &&
      `These are the ${shuffles.length} most notable of its ${job!.shuffles} shuffles.`,
    events.length > 0 && TABLES.events(events),
    acts.length > 0 && ACTS(acts),
  ]
    .filter(Boolean)
    .join('\n\n');
}
