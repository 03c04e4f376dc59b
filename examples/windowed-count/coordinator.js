import { fork } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { connect } from 'shoal';
import { startLocalCluster } from 'shoal/local';

const WINDOW_MS = 500;
const PRODUCERS = 2;
const CONSUMERS = 2;
/** When this many windows are unfinished, new ones wait. */
const MAX_OPEN = 60;
const RESTART_MS = 200;

const { values } = parseArgs({
  options: { master: { type: 'string' }, windows: { type: 'string', default: 'Infinity' } },
});

/** A process that works on windows. If it dies, another takes those that it had not finished. */
function startTask(role, index) {
  const unfinished = new Map();
  let child;
  const send = (message) => child.send(message, () => undefined);
  const start = () => {
    child = fork(new URL(`${role}.js`, import.meta.url), [String(index)]);
    console.error(`${role} ${index} is process ${child.pid}`);
    child.on('message', ({ window, result }) => unfinished.get(window)?.resolve(result));
    child.on('exit', () => setTimeout(start, RESTART_MS));
    for (const { message } of unfinished.values()) send(message);
  };
  start();
  return {
    run: (message) =>
      new Promise((resolve) => {
        unfinished.set(message.window, { message, resolve });
        send(message);
      }).finally(() => unfinished.delete(message.window)),
  };
}

const cluster = values.master ? undefined : await startLocalCluster();
const app = await connect({ master: values.master ?? cluster.address, name: 'windowed-count' });
const tasks = [
  ...Array.from({ length: PRODUCERS }, (_, index) => startTask('producer', index)),
  ...Array.from({ length: CONSUMERS }, (_, index) => startTask('consumer', index)),
];

async function runWindow(window, previous) {
  const shuffle = await app.createShuffle({ maps: PRODUCERS, partitions: CONSUMERS });
  const results = await Promise.all(tasks.map((task) => task.run({ window, handle: shuffle.handle })));
  await previous;
  console.log(JSON.stringify({ window, counts: Object.assign({}, ...results) }));
  await shuffle.delete();
}

const open = [];
const startedAt = Date.now();
for (let window = 0; window < Number(values.windows); window++) {
  await sleep(Math.max(0, startedAt + (window + 1) * WINDOW_MS - Date.now()));
  open.push(runWindow(window, open.at(-1)));
  if (open.length > MAX_OPEN) await open.shift();
}
await open.at(-1);
await app.delete();
await cluster?.stop();
process.exit();
