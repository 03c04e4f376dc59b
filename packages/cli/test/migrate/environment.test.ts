import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { run } from '../../../../test/support/command.ts';
import { readShellScript } from '../../src/migrate/shell-script.ts';
import { migrate, settingLines } from './fixture.ts';

function valueOfX(script: string): string | undefined {
  return readShellScript(script, 'env.sh').assignments.find(({ name }) => name === 'X')?.value;
}

test.each([
  "X=2g # a comment, with an ' in it",
  'export A=1 X="a b"#c',
  'A=/var; X=$A/"${A}"\'$A\'\\ \\$',
  'X=${X:-"4g"}',
  'X=1\nX+=2\nexport X',
  'X="a \\\n b\n\\c \\""',
  'if true; then\n  A=1\nfi\nf () {\n  X=1\n}\n(cd /; true)\nX=2',
  "X=1\ncat >/dev/null <<EOF\nX=it's\nEOF\n",
  'A="$(dirname "$0")"; case a in\n  b) A=1 ;;\nesac\nX=3',
  'X=1\nX=2 true',
])('%j is read as bash reads it', async (script) => {
  const { stdout } = await run('bash', ['-c', `${script}\nprintf %s "$X"`]);
  expect(valueOfX(script)).toBe(stdout);
});

test.each([
  'X=$(nproc)g',
  'X="`nproc`"',
  'X=$ELSEWHERE/logs',
  'X=~/logs',
  'A=$(hostname)\nX=${A:-a}',
  'X=1\nif [ -d /big ]; then X=2; fi',
  'X=1\n[ -d /big ] &&\n  X=2',
  'X=1\ncase $HOSTNAME in\n  big*) X=2 ;;\nesac',
])('%j is not guessed at', (script) => {
  expect(valueOfX(script)).toBeUndefined();
});

test('the script is not run, and neither is anything in the new one', async () => {
  const { home, files, verdict } = await migrate({
    'celeborn-env.sh': [
      '\uFEFFCELEBORN_MASTER_MEMORY=2147483648\r',
      'export CELEBORN_WORKER_MEMORY="1500M"\r',
      'touch ran',
      'CELEBORN_WORKER_OFFHEAP_MEMORY=$(touch ran)',
      `CELEBORN_LOG_DIR="/it's \\$(touch ran)"`,
      'CELEBORN_PID_DIR=$CELEBORN_HOME/pids',
      'CELEBORN_WORKER_JAVA_OPTS="-Xss1m -Dceleborn.worker.http.port=1"',
      'CELEBORN_WORKER_MEMROY=1g',
    ],
  });
  expect(settingLines(files['rss-env.sh']).slice(0, 2)).toEqual([
    'RSS_MASTER_MEMORY=2g',
    'RSS_WORKER_MEMORY=1500m',
  ]);
  const sourced = await run('bash', ['-c', '. conf/rss-env.sh; printf %s "$RSS_LOG_DIR"'], { cwd: home });
  expect(sourced.stdout).toBe("/it's $(touch ran)");
  expect(existsSync(join(home, 'ran'))).toBe(false);
  expect(verdict('line 3')).toMatch(/^unsupported: it is a command/);
  expect(verdict('CELEBORN_WORKER_OFFHEAP_MEMORY')).toMatch(/^unsupported: .*set RSS_WORKER_OFFHEAP_MEMORY/);
  expect(verdict('CELEBORN_PID_DIR')).toMatch(/^not needed/);
  expect(verdict('CELEBORN_WORKER_JAVA_OPTS -Dceleborn.worker.http.port')).toMatch(/^unsupported/);
  expect(verdict('CELEBORN_WORKER_MEMROY')).toMatch(/^unknown/);
});
