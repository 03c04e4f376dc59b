// A job whose master moves: node moved-master-client.js MASTER. It reads once the file named by GO exists.
import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'shoal';

const app = await connect({ master: process.argv[2], name: 'steady', config: { 'rss.rpc.timeout': '30s' } });
const shuffle = await app.createShuffle({ maps: 1, partitions: 1 });
const writer = shuffle.writer(0);
writer.write(0, Buffer.from('kept'));
await writer.commit();
console.log('written');
while (!existsSync(process.env.GO)) await sleep(50);
for await (const batch of shuffle.read(0))
  for (const record of batch) console.log(`read ${Buffer.from(record)}`);
await app.close();
