// Shuffles Apache Arrow tables by a column: node examples/arrow/shuffle.js
// A record is one IPC stream with many rows, so the cost is for each batch and not for each row.
import { pipeline } from 'node:stream/promises';
import { tableFromArrays, tableFromIPC, tableToIPC } from 'apache-arrow';
import { codecs, connect, keyValue, toWritable } from 'shoal';
import { startLocalCluster } from 'shoal/local';

const PORTS = ['Bergen', 'Hull', 'Vigo'];
const MAPS = 2;
const arrow = { encode: (table) => tableToIPC(table), decode: (bytes) => tableFromIPC(bytes) };

function* catches(map) {
  for (let day = 0; day < 5; day++) {
    for (const [index, port] of PORTS.entries()) {
      const kg = Int32Array.from({ length: 1000 }, (_, row) => (row * (index + 1) + day + map) % 50);
      yield [port, tableFromArrays({ day: new Int32Array(kg.length).fill(day), kg })];
    }
  }
}

const cluster = await startLocalCluster({ mode: 'inline' });
const app = await connect({ master: cluster.address, name: 'arrow' });
const shuffle = await app.createShuffle({ maps: MAPS, partitions: 2 });
const tables = keyValue(shuffle, { key: codecs.utf8, value: arrow });

for (let map = 0; map < MAPS; map++) await pipeline(catches(map), toWritable(tables.writer(map)));

for await (const [port, batches] of tables.grouped({ from: 0, to: 2 })) {
  let [rows, kg] = [0, 0];
  for await (const table of batches) {
    rows += table.numRows;
    for (const weight of table.getChild('kg').toArray()) kg += weight;
  }
  console.log(`${port}: ${rows} rows, ${kg} kg`);
}

await app.delete();
await cluster.stop();
