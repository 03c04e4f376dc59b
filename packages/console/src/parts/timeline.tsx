import type { VNode } from 'preact';
import { describeDuration } from '#common/protocol/times';
import type { JobReport, ShuffleSummary } from '../data/api.ts';

export function nameOf({ name, origin, id }: ShuffleSummary): string {
  return name || origin?.stage || id;
}

function hadSetbacks({ figures }: ShuffleSummary): boolean {
  const { lostMaps, rerunMaps, memoryWaitMs, diskWaitMs, quotaWaitMs, revives } = figures!;
  return lostMaps + rerunMaps + revives > 0 || memoryWaitMs + diskWaitMs + quotaWaitMs >= 1000;
}

/** Shows a job's shuffles as bars, with the events as lines across them. The tables below it say the same in words. */
export function Timeline({ report: { job, shuffles, events } }: { report: JobReport }): VNode {
  const { startedMs, durationMs } = job!;
  const endMs = startedMs + durationMs;
  const place = (timeMs: number): number =>
    100 * Math.min(1, Math.max(0, (timeMs - startedMs) / Math.max(1, durationMs)));
  const bar = (kind: string, fromMs: number, toMs: number): VNode => (
    <span class={kind} style={{ left: `${place(fromMs)}%`, width: `${place(toMs) - place(fromMs)}%` }} />
  );
  return (
    <figure class="timeline card" aria-label="Timeline">
      <div class="lanes">
        {shuffles.map((one) => (
          <div key={one.id} class="lane">
            <span title={nameOf(one)}>{nameOf(one)}</span>
            <span class="span">
              {bar('kept', one.startedMs, one.endedMs || endMs)}
              {bar(
                hadSetbacks(one) ? 'troubled' : 'writing',
                one.startedMs,
                one.writtenMs || one.endedMs || endMs,
              )}
            </span>
          </div>
        ))}
        <div class="marks">
          {events.map(({ timeMs, level, message, address }, index) => (
            <span
              key={index}
              class={`mark ${level}`}
              style={{ left: `${place(timeMs)}%` }}
              title={[new Date(timeMs).toLocaleTimeString(), address, message].filter(Boolean).join(' · ')}
            />
          ))}
        </div>
      </div>
      <div class="axis quiet">
        <span>0</span>
        <span>{describeDuration(durationMs / 2)}</span>
        <span>{describeDuration(durationMs)}</span>
      </div>
      <figcaption class="quiet">
        <span>
          <i class="writing" /> Maps writing
        </span>
        <span>
          <i class="troubled" /> With losses or waits
        </span>
        <span>
          <i class="kept" /> Kept for readers
        </span>
        <span>● Event</span>
      </figcaption>
    </figure>
  );
}
