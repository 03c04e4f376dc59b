// Reads a shuffle's first partition over many connections, and stops itself once each has had a batch.
import { openShuffle } from 'shoal';

const [handle, count] = process.argv.slice(2).map((text) => JSON.parse(text));
await Promise.all(
  Array.from({ length: count }, async (_, index) => {
    // Attachments with different settings share no connection.
    const config = { 'rss.rpc.timeout': `${60_000 + index}ms`, 'rss.fetch.chunk.maxReqsInFlight': 8 };
    const shuffle = await openShuffle(handle, { config });
    return () => shuffle.read(0)[Symbol.asyncIterator]().next();
  }),
).then((starts) => Promise.all(starts.map((start) => start())));
console.log('stalled');
process.kill(process.pid, 'SIGSTOP');
