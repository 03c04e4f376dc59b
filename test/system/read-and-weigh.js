// Reads partition 0 in a process of its own, and prints each record's checksum and the memory that it took.
import { readFileSync } from 'node:fs';
import { crc32 } from '@node-rs/crc32';
import { openShuffle } from 'shoal';

// Not resourceUsage().maxRSS, which a child inherits from its parent.
function peakBytes() {
  return 1024 * Number(/^VmHWM:\s*(\d+)/m.exec(readFileSync('/proc/self/status', 'utf8'))[1]);
}

const shuffle = await openShuffle(JSON.parse(process.argv[2]));
const idleBytes = peakBytes();
const records = [];
for await (const batch of shuffle.read(0)) {
  for (const record of batch) records.push({ map: batch.map, length: record.length, crc: crc32(record) });
}
await shuffle.close();
console.log(JSON.stringify({ records, idleBytes, peakBytes: peakBytes() }));
