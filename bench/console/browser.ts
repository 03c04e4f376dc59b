import { execFileSync } from 'node:child_process';
import { type Browser, chromium, type Page } from 'playwright-core';
import { type Result, summarize } from '../runner/result.ts';
import { inRounds, type Run } from '../runner/run.ts';

const TARGET_MS = 1000;
const DEADLINE_MS = 30_000;

export interface Step {
  readonly id: string;
  readonly title: string;
  readonly act: (page: Page) => Promise<unknown>;
  /** The step ends when the page shows this text. */
  readonly shows: string;
}

function launch(): Promise<Browser> {
  const executablePath = execFileSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).trim();
  return chromium.launch({ executablePath, args: ['--disable-gpu', '--disable-quic'] });
}

/** It looks at every frame, where a locator would look at growing intervals. */
function untilShown(page: Page, text: string): Promise<void> {
  return page.evaluate(`new Promise((resolve, reject) => {
    const text = ${JSON.stringify(text)};
    setTimeout(() => reject(new Error('the page does not show ' + text)), ${DEADLINE_MS});
    const look = () =>
      document.querySelector('main')?.innerText.includes(text) ? resolve() : requestAnimationFrame(look);
    look();
  })`);
}

/** Times the steps in order. Each round has a new page, with nothing cached. */
export async function timeSteps(run: Run, steps: readonly Step[]): Promise<Result[]> {
  await using browser = await launch();
  const rounds = await inRounds(run, async () => {
    await using page = await browser.newPage({ viewport: { width: 1280, height: 800 } });
    const times = [];
    for (const { act, shows } of steps) {
      const startedAt = performance.now();
      await act(page);
      await untilShown(page, shows);
      times.push(performance.now() - startedAt);
    }
    return times;
  });
  return steps.map(({ id, title }, index) =>
    summarize(
      { id, title, unit: 'ms', better: 'lower', target: TARGET_MS },
      rounds.map((times) => ({ value: times[index]! })),
    ),
  );
}
