import type { VNode } from 'preact';
import { describeDuration } from '#common/protocol/times';
import type { ApplicationOrigin, Figures, JobReport, ShuffleSummary } from '../data/api.ts';
import { bytes, number } from '../format.ts';
import { Facts, Origin, TwoLines } from '../parts/small.tsx';
import { type Column, Table } from '../parts/table.tsx';
import { nameOf, Timeline } from '../parts/timeline.tsx';
import { ACT_COLUMNS, EVENT_COLUMNS, moment } from './events.tsx';

const MEASURES: Record<string, string> = { records: 'records', rawBytes: 'raw bytes', bytes: 'stored bytes' };

const COLUMNS: Column<ShuffleSummary>[] = [
  { title: 'Shuffle', cell: (one) => <TwoLines first={nameOf(one)} second={one.origin?.callSite} /> },
  { title: 'Started', cell: ({ startedMs }) => new Date(startedMs).toLocaleTimeString() },
  {
    title: 'Writing',
    numeric: true,
    cell: ({ startedMs, writtenMs }) => (writtenMs ? describeDuration(writtenMs - startedMs) : 'unfinished'),
  },
  {
    title: 'Bytes',
    numeric: true,
    cell: (one) => (one.measured ? '' : 'about ') + bytes(one.figures!.bytes),
  },
  { title: 'Records', numeric: true, cell: (one) => (one.measured ? number(one.figures!.records) : '–') },
  {
    title: 'Skew',
    cell: ({ skew }) =>
      skew ? `${skew.ratio.toFixed(1)} × ${MEASURES[skew.measure]} in ${skew.partition}` : '–',
  },
  { title: 'Retries', numeric: true, cell: ({ figures }) => number(figures!.retries) },
  { title: 'Lost maps', numeric: true, cell: ({ figures }) => lossesOf(figures!) },
  { title: 'Waits', cell: ({ figures }) => waitsOf(figures!) },
];

function lossesOf({ lostMaps, rerunMaps }: Figures): string {
  return number(lostMaps) + (rerunMaps > 0 ? `, ${number(rerunMaps)} rerun` : '');
}

function waitsOf({ memoryWaitMs: memory, diskWaitMs: disk, quotaWaitMs: quota }: Figures): string {
  const waits = Object.entries({ memory, disk, quota }).filter(([, waitMs]) => waitMs > 0);
  return waits.map(([cause, waitMs]) => `${describeDuration(waitMs)} for ${cause}`).join(', ') || '–';
}

export function originTexts(origin: ApplicationOrigin | null): Record<string, string | undefined> {
  return { Engine: origin?.engine, 'Id in the engine': origin?.id, 'User in the engine': origin?.user };
}

export function FinishedJobFacts({ report: { job } }: { report: JobReport }): VNode {
  const { state, user, origin, startedMs, durationMs, shuffles, figures } = job!;
  return (
    <>
      <Origin texts={{ State: state, Started: moment(startedMs), User: user, ...originTexts(origin) }} />
      <Facts
        facts={{
          Took: describeDuration(durationMs),
          Shuffles: number(shuffles),
          Shuffled: bytes(figures!.bytes),
          Records: number(figures!.records),
        }}
      />
    </>
  );
}

/** Shows what the history has of a job, which may still be running. */
export function JobHistory({ report }: { report: JobReport }): VNode {
  const { job, shuffles, events, acts } = report;
  const byIndex = (_: unknown, index: number): string => String(index);
  return (
    <>
      <h2>Timeline</h2>
      <p class={job!.cause ? 'notice warn' : 'quiet'}>
        {job!.cause || 'The figures show nothing that slowed it.'}
      </p>
      {shuffles.length < job!.shuffles && (
        <p class="quiet">
          These are the {shuffles.length} most notable of its {number(job!.shuffles)} shuffles.
        </p>
      )}
      {shuffles.length > 0 && (
        <>
          <Timeline report={report} />
          <Table name="summaries" columns={COLUMNS} items={shuffles} keyOf={({ id }) => id} />
        </>
      )}
      {events.length > 0 && (
        <>
          <h2>Events</h2>
          <Table name="events" columns={EVENT_COLUMNS} items={events} keyOf={byIndex} />
        </>
      )}
      {acts.length > 0 && (
        <>
          <h2>Administrative acts</h2>
          <Table name="acts" columns={ACT_COLUMNS} items={acts} keyOf={byIndex} />
        </>
      )}
    </>
  );
}
