import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT, run } from '../support/command.ts';
import { temporaryFolder } from '../support/temporary-folder.ts';

const SHOAL = join(ROOT, 'bin', 'shoal');

// The addons' loaders know Alpine by a file. The master must not see it, or would load a build for musl.
const SCRIPT = `
  ip link set lo up
  mkdir etc; touch etc/alpine-release
  as_alpine() { unshare --mount sh -ec 'mount -t overlay overlay -o lowerdir=etc:/etc /etc; exec "$@"' sh "$@"; }
  as_alpine node -e 'require(process.argv[1])' "$2" 2>&1 | grep -m 1 -o ADDON_NOT_FOUND
  "$1" master 2>master.log &
  as_alpine "$1" worker --ready-file ready 2>worker.log &
  until [ -e ready ]; do kill -0 $!; sleep 0.1; done
  "$1" worker`;

test('where the addon for locks has no build, as on Alpine, a worker starts and keeps out one that has it', async () => {
  const cwd = temporaryFolder();
  const addon = join(ROOT, 'node_modules', 'fs-native-extensions');
  const apart = ['--net', '--mount-proc', '--pid', '--fork', '--kill-child'];
  const env = { RSS_HOME: cwd, RSS_WORKER_BASE_DIRS: join(cwd, 'disk') };
  expect(await run('unshare', [...apart, 'sh', '-ec', SCRIPT, 'sh', SHOAL, addon], { cwd, env })).toEqual({
    code: 1,
    stdout: 'ADDON_NOT_FOUND\n',
    stderr: expect.stringMatching(/another worker/),
  });
});
