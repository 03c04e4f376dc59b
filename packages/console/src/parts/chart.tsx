import type { VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import uPlot from 'uplot';
import type { Sample } from '../data/api.ts';
import { useOverview } from '../data/use-live.ts';
import { number } from '../format.ts';

const HEIGHT = 170;
const LEAST_SECONDS = 60;
/** Samples that are this much further apart than they should be have an outage between them. */
const GAP_MS = 2500;
const BINARY_STEPS = Array.from({ length: 60 }, (_, power) => 2 ** power);

interface ChartProps {
  readonly title: string;
  readonly history: readonly Sample[];
  readonly series: Readonly<Record<string, Exclude<keyof Sample, 'blind'>>>;
  readonly format: (amount: number) => string;
  /** What the first series could reach. */
  readonly capacity?: number;
}

export function Chart({ title, history, series, format, capacity }: ChartProps): VNode {
  const { liveIntervalMs } = useOverview();
  const points = withGaps(history, liveIntervalMs + GAP_MS);
  const latest = points.at(-1)?.sample;
  const host = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot | null>(null);
  useEffect(() => {
    const element = host.current!;
    const made = (plot.current = new uPlot(optionsFor(element, Object.keys(series), format), [[]], element));
    const observer = new ResizeObserver(() => made.setSize({ width: element.clientWidth, height: HEIGHT }));
    observer.observe(element);
    return () => {
      observer.disconnect();
      made.destroy();
    };
  }, []);
  // At every render, which also follows a change of theme.
  useEffect(() => {
    const lines = Object.values(series).map((field) => points.map(({ sample }) => sample?.[field] ?? null));
    plot.current?.setData([points.map(({ timeMs }) => timeMs / 1000), ...lines]);
  });
  return (
    <figure class="card chart">
      <figcaption>
        <h2>{title}</h2>
        {Object.entries(series).map(([name, field], index) => (
          <span key={name} class={`key series-${index}`}>
            {name} <b>{latest ? format(latest[field]) : '–'}</b>
            {latest && capacity !== undefined && ` of ${format(capacity)}`}
          </span>
        ))}
        {points.some(({ sample }) => !sample) && <span class="quiet">No data in the gaps</span>}
      </figcaption>
      <div ref={host} aria-hidden="true" />
    </figure>
  );
}

/** A point with no sample breaks the line. */
function withGaps(history: readonly Sample[], longestMs: number): { timeMs: number; sample?: Sample }[] {
  return history.flatMap((sample, index) => {
    const { timeMs, blind } = sample;
    const point = blind ? { timeMs } : { timeMs, sample };
    return timeMs - (history[index - 1]?.timeMs ?? timeMs) > longestMs
      ? [{ timeMs: timeMs - 1 }, point]
      : point;
  });
}

function optionsFor(
  element: HTMLElement,
  names: string[],
  format: (amount: number) => string,
): uPlot.Options {
  const colour = (name: string) => (): string => getComputedStyle(element).getPropertyValue(name);
  const axis = {
    stroke: colour('--quiet'),
    grid: { stroke: colour('--line'), width: 1 },
    ticks: { show: false },
  };
  const clock = (seconds: number): string => new Date(seconds * 1000).toTimeString().slice(0, 8);
  return {
    width: element.clientWidth,
    height: HEIGHT,
    legend: { show: false },
    cursor: { show: false },
    scales: {
      x: { range: (_, from, to) => [Math.min(from, to - LEAST_SECONDS), to] },
      y: { range: (_, __, most) => [0, Math.max((most || 0) * 1.1, format === number ? 4 : 2 ** 20)] },
    },
    axes: [
      { ...axis, size: 28, space: 90, values: (_, ticks) => ticks.map(clock) },
      {
        ...axis,
        size: 78,
        ...(format !== number && { incrs: BINARY_STEPS }),
        values: (_, ticks) => ticks.map(format),
      },
    ],
    series: [
      {},
      ...names.map((label, index) => ({
        label,
        stroke: colour(`--series-${index}`),
        fill: index === 0 ? colour('--wash') : undefined,
        width: 2,
        points: { show: false },
      })),
    ],
  };
}
