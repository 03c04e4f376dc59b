import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { parseArgs, promisify } from 'node:util';
import { connect } from 'shoal';
import { startLocalCluster } from 'shoal/local';

const PARTITIONS = 4;
const TASKS_AT_ONCE = 2;

async function countWords({ master, job, files }) {
  // The id and the name are all that a restarted coordinator needs to find its work again.
  const app = await connect({ master, name: 'word-count', id: job });
  try {
    const shuffle = await app.createShuffle({ name: 'words', maps: files.length, partitions: PARTITIONS });
    const handle = JSON.stringify(shuffle.handle);

    const { pending } = await shuffle.status();
    console.error(`${pending.length} of ${files.length} maps to run`);
    await inParallel(pending, (map) => runTask('map.js', handle, map, files[map]));

    const partitions = Array.from({ length: PARTITIONS }, (_, partition) => partition);
    const counts = await inParallel(partitions, (partition) => runTask('reduce.js', handle, partition));
    process.stdout.write(counts.join(''));
    await app.delete();
  } finally {
    await app.close();
  }
}

/** Runs a script in a process of its own, as a scheduler would on another machine, and gives its output. */
async function runTask(script, ...args) {
  const path = fileURLToPath(new URL(script, import.meta.url));
  try {
    const { stdout } = await promisify(execFile)(process.execPath, [path, ...args], { maxBuffer: Infinity });
    return stdout;
  } catch (error) {
    throw new Error(`${script} failed: ${error.stderr?.trim() || error.message}`, { cause: error });
  }
}

async function inParallel(items, run) {
  const results = [];
  const queue = items.entries();
  const work = async () => {
    for (const [index, item] of queue) results[index] = await run(item);
  };
  await Promise.all(Array.from({ length: TASKS_AT_ONCE }, work));
  return results;
}

let cluster;
try {
  const { values, positionals: files } = parseArgs({
    options: { master: { type: 'string' }, job: { type: 'string' } },
    allowPositionals: true,
  });
  if (files.length === 0) throw new Error('usage: coordinator.js [--master ADDRESS] [--job ID] FILE...');
  if (!values.master) cluster = await startLocalCluster();
  await countWords({ master: values.master ?? cluster.address, job: values.job, files });
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
} finally {
  await cluster?.stop();
}
