// Joins an application and never yields again: node compute-for-ever.js MASTER NAME
import { writeSync } from 'node:fs';
import { connect } from 'shoal';

await connect({ master: process.argv[2], name: process.argv[3], ttlMs: 2000 });
writeSync(1, 'joined\n');
Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 60_000);
