// `npm start -- ARGS` is `shoal ARGS`, and `npm start` alone sorts generated data. Both run in this
// process, so signals and the exit code need no forwarding. CommonJS, for the reason given in bin/shoal.
'use strict';
const { spawnSync } = require('node:child_process');
const { join } = require('node:path');

const { status } = spawnSync(process.execPath, [join(__dirname, 'set-up.js')], { stdio: ['ignore', 2, 2] });
if (status !== 0) process.exit(1);
// npm runs scripts in the package's root, but paths in the arguments are the caller's.
process.chdir(process.env.INIT_CWD ?? '.');

if (process.argv.length > 2) {
  require('../bin/shoal');
} else {
  import('../dist/packages/cli/src/run/demo.js')
    .then(({ runDemo }) => runDemo())
    .catch((error) => {
      console.error(`shoal: ${error.message}`);
      process.exitCode = 1;
    });
}
