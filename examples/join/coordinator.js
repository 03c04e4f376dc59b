import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { connect, DataLostError } from 'shoal';
import { startLocalCluster } from 'shoal/local';
import { joinPartition, mapFile } from './tasks.js';

const PARTITIONS = 8;
const MAX_ROUNDS = 6;
const USAGE =
  'usage: coordinator.js [--master ADDRESS] --left FILE [--left FILE]... --right FILE [--right FILE]...';

async function join(app, leftFiles, rightFiles) {
  // With equal partition counts, a key lands in the same partition of both shuffles.
  const left = await app.createShuffle({ name: 'left', maps: leftFiles.length, partitions: PARTITIONS });
  const right = await app.createShuffle({ name: 'right', maps: rightFiles.length, partitions: PARTITIONS });

  let partition = 0;
  for (let round = 1; partition < PARTITIONS; round++) {
    try {
      await runPendingMaps(left, leftFiles);
      await runPendingMaps(right, rightFiles);
      for (; partition < PARTITIONS; partition++)
        process.stdout.write(await joinPartition(left, right, partition));
    } catch (error) {
      const isLoss = error instanceof DataLostError;
      if (round === MAX_ROUNDS || !(isLoss || error.retryable)) throw error;
      console.error(`${error.code}: ${error.message}`);
      // A loss is on record already and can be repaired at once. Other trouble needs time to pass.
      if (!isLoss) await sleep(1000 * round);
    }
  }
}

/** Pending maps are those that never ran and those that were lost, so a first run and a repair are alike. */
async function runPendingMaps(shuffle, files) {
  const { pending } = await shuffle.status();
  for (const map of pending) {
    await mapFile(shuffle, map, files[map]);
    console.error(`mapped ${files[map]}`);
  }
}

let cluster;
let app;
try {
  const files = { type: 'string', multiple: true };
  const { values } = parseArgs({ options: { master: { type: 'string' }, left: files, right: files } });
  if (!values.left || !values.right) throw new Error(USAGE);
  if (!values.master) cluster = await startLocalCluster();
  app = await connect({ master: values.master ?? cluster.address, name: 'join' });
  await join(app, values.left, values.right);
  await app.delete();
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
} finally {
  await app?.close();
  await cluster?.stop();
}
