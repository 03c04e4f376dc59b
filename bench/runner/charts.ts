import { groupBy } from '#common/collections';
import { figure } from './report.ts';
import type { Cell, Report, Result } from './result.ts';

const WIDTH = 860;
const COLOURS = ['#1c8fb4', '#d9822b', '#8a63d2', '#2e9e5b', '#c8403a'];
const [MET, MISSED, PLAIN] = ['#2e9e5b', '#d9822b', '#1c8fb4'];

/** SVG files by name. Every word in them is the benchmark's own, so none needs escaping. */
export function chartsOf({ results, matrix }: Report): Record<string, string> {
  const ratios = results.filter(({ ratio, better }) => ratio && better === 'higher');
  return {
    ...(ratios.length > 0 && { 'ratios.svg': ratioChart(ratios) }),
    ...(matrix.length > 0 && {
      'tuples.svg': matrixChart('Tuples a second', matrix, (cell) => cell.tuplesPerSecond),
      'latency.svg': matrixChart('Median latency, in milliseconds', matrix, (cell) => cell.medianLatencyMs),
    }),
  };
}

function picture(title: string, height: number, parts: readonly string[]): string {
  const frame = `xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${height}" font-family="sans-serif" font-size="13"`;
  const page = `<title>${title}</title><rect width="100%" height="100%" fill="#fff"/>`;
  return `<svg ${frame}>${page}\n${[text(16, 26, title, 'font-weight="bold"'), ...parts].join('\n')}\n</svg>\n`;
}

function text(x: number, y: number, words: string, style = ''): string {
  return `<text x="${x.toFixed(1)}" y="${y.toFixed(1)}" fill="#17222d" ${style}>${words}</text>`;
}

function line(points: readonly (readonly [number, number])[], colour: string, style = ''): string {
  const path = points.map((point) => point.map((one) => one.toFixed(1)).join()).join(' ');
  return `<polyline points="${path}" fill="none" stroke="${colour}" ${style}/>`;
}

function ratioChart(results: readonly Result[]): string {
  const [left, row] = [400, 30];
  const most = Math.max(1, ...results.flatMap(({ ratio, target = 0 }) => [ratio!.max, target]));
  const x = (ratio: number): number => left + (ratio / most) * (WIDTH - left - 70);
  const bars = results.flatMap(({ title, against, ratio, target, met }, index) => {
    const { median, min, max } = ratio!;
    const y = 60 + index * row;
    const fill = met === null ? PLAIN : met ? MET : MISSED;
    return [
      text(left - 10, y + 4, `${title}, to ${against}`, 'text-anchor="end"'),
      `<rect x="${left}" y="${y - 9}" width="${(x(median) - left).toFixed(1)}" height="18" fill="${fill}"/>`,
      line(
        [
          [x(min), y],
          [x(max), y],
        ],
        '#17222d',
      ),
      target === undefined
        ? ''
        : line(
            [
              [x(target), y - 13],
              [x(target), y + 13],
            ],
            '#17222d',
            'stroke-width="3"',
          ),
      text(WIDTH - 50, y + 4, figure(median)),
    ];
  });
  return picture(
    'Ratios: the median, the range of the rounds, and the target as an upright',
    60 + results.length * row,
    bars,
  );
}

/** Both axes are logarithmic. */
function matrixChart(title: string, matrix: readonly Cell[], read: (cell: Cell) => number): string {
  const [left, right, top, bottom] = [100, WIDTH - 170, 50, 370];
  const sizes = [...new Set(matrix.map(({ tupleBytes }) => tupleBytes))];
  const powers = matrix.map((cell) => Math.log10(read(cell)));
  const low = Math.floor(Math.min(...powers));
  const high = Math.floor(Math.max(...powers)) + 1;
  const x = (size: number): number => left + (sizes.indexOf(size) / (sizes.length - 1)) * (right - left);
  const y = (value: number): number => bottom - ((Math.log10(value) - low) / (high - low)) * (bottom - top);
  const grid = Array.from({ length: high - low + 1 }, (_, step) => 10 ** (low + step)).flatMap((value) => [
    line(
      [
        [left, y(value)],
        [right, y(value)],
      ],
      '#dde3e9',
    ),
    text(left - 10, y(value) + 4, figure(value), 'text-anchor="end"'),
  ]);
  const localities = [...new Set(matrix.map(({ locality }) => locality))];
  const curves = [...groupBy(matrix, ({ locality, arrays }) => `${locality}, ${arrays}`)].flatMap(
    ([name, cells], index) => {
      const { locality, arrays } = cells[0]!;
      const stroke = [
        COLOURS[localities.indexOf(locality)]!,
        `stroke-width="2" stroke-dasharray="${arrays === 'fresh' ? 4 : 0}"`,
      ] as const;
      const key = top + index * 22;
      return [
        line(
          cells.map((cell) => [x(cell.tupleBytes), y(read(cell))]),
          ...stroke,
        ),
        line(
          [
            [right + 16, key],
            [right + 40, key],
          ],
          ...stroke,
        ),
        text(right + 46, key + 4, name),
      ];
    },
  );
  const labels = sizes.map((size) => text(x(size), bottom + 22, `${size} B`, 'text-anchor="middle"'));
  return picture(title, bottom + 40, [...grid, ...curves, ...labels]);
}
