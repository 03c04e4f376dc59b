import { setTimeout as sleep } from 'node:timers/promises';
import { connect, openShuffle } from 'shoal';
import { startLocalCluster } from 'shoal/local';
import type { Measure } from '../runner/run.ts';
import { latencies, startEcho } from './round-trip.ts';

const WARM_UPS = 500;
const MAPS_PER_ROUND = 500;
const IDLE_MS = 5;

export const follow: Measure = async ({ rounds }) => {
  using echo = await startEcho();
  await using cluster = await startLocalCluster();
  await using app = await connect({ master: cluster.address, name: 'follow' });
  const shuffle = await app.createShuffle({ partitions: 1 });
  // With other settings it shares no connection with the writer, and hears of each commit from the master.
  await using reader = await openShuffle(shuffle.handle, { config: { 'rss.rpc.timeout': '59s' } });
  const batches = reader.read(0, { follow: true })[Symbol.asyncIterator]();
  const [fromCall, fromReturn, bare]: [number[], number[], number[]] = [[], [], []];
  for (let map = 0; map < WARM_UPS + rounds * MAPS_PER_ROUND; map++) {
    const delivered = batches.next().then((step) => {
      if (step.done || step.value.map !== map) throw new Error(`map ${map} was not delivered`);
      return performance.now();
    });
    await sleep(IDLE_MS);
    const writer = shuffle.writer(map);
    writer.write(0, Buffer.alloc(100));
    const called = performance.now();
    await writer.commit();
    const returned = performance.now();
    fromCall.push((await delivered) - called);
    fromReturn.push((await delivered) - returned);
    await sleep(IDLE_MS);
    bare.push(await echo.roundTripMs());
  }
  return [
    ...latencies('follow-call', 'Call of commit to delivery', fromCall.slice(WARM_UPS), bare),
    ...latencies('follow-return', 'Return of commit to delivery', fromReturn.slice(WARM_UPS), bare),
  ];
};
