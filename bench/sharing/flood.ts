// A tenant that pushes with 32 writers, each on a connection of its own, until its parent hangs up.
import { connect, type ConnectOptions, openShuffle } from 'shoal';
import { writeMap } from '../rig/workload.ts';

const WRITERS = 32;
/** 1 GiB in each shuffle, which is deleted so that the disk does not fill. */
const WORKLOAD = { maps: WRITERS, partitions: 200, recordsPerMap: 8192, recordBytes: 4096 };

process.on('disconnect', () => process.exit());
const options = await new Promise<ConnectOptions>((resolve) => process.once('message', resolve));
const app = await connect(options);
process.send!('flooding');
for (;;) {
  await using created = await app.createShuffle({ maps: WORKLOAD.maps, partitions: WORKLOAD.partitions });
  const write = async (_: unknown, map: number): Promise<void> => {
    // Attachments share connections only when their settings are the same.
    const config = { 'rss.push.memory': '16m', 'rss.rpc.timeout': `${60_000 + map}ms` };
    await using shuffle = await openShuffle(created.handle, { config });
    await writeMap(shuffle, WORKLOAD, map);
  };
  await Promise.all(Array.from({ length: WRITERS }, write));
  await created.delete();
}
