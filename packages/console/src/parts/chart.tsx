import type { VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import uPlot from 'uplot';
import type { Sample } from '../data/api.ts';
import { number } from '../format.ts';

const HEIGHT = 170;
const LEAST_SECONDS = 60;
const BINARY_STEPS = Array.from({ length: 60 }, (_, power) => 2 ** power);

interface ChartProps {
  readonly title: string;
  readonly history: readonly Sample[];
  readonly series: Readonly<Record<string, keyof Sample>>;
  readonly format: (amount: number) => string;
  /** What the first series could reach. */
  readonly capacity?: number;
}

export function Chart({ title, history, series, format, capacity }: ChartProps): VNode {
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
    const lines = Object.values(series).map((field) => history.map((sample) => sample[field]));
    plot.current?.setData([history.map(({ timeMs }) => timeMs / 1000), ...lines]);
  });
  return (
    <figure class="card chart">
      <figcaption>
        <h2>{title}</h2>
        {Object.entries(series).map(([name, field], index) => (
          <span key={name} class={`key series-${index}`}>
            {name} <b>{format(history.at(-1)?.[field] ?? 0)}</b>
            {capacity !== undefined && ` of ${format(capacity)}`}
          </span>
        ))}
      </figcaption>
      <div ref={host} aria-hidden="true" />
    </figure>
  );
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
      y: { range: (_, __, most) => [0, Math.max(most * 1.1, format === number ? 4 : 2 ** 20)] },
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
