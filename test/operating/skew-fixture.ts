import { type Application, codecs, keyValue, type Shuffle } from 'shoal';
import { seededBytes } from '#client/jobs/random-bytes';

export const HOT_KEY = '<img src=x onerror=alert(1)>';
export const LONG_KEY = 'long '.repeat(100);
export const REPORTING = { 'rss.shuffle.reportKeys': true };

/**
 * Each of 8 partitions gets 1,000 random records. Partition 5 also gets 17,600 of one key, mostly from map 2, and
 * partition 1 gets 10,000 of another. Those compress to almost nothing, and partition 6 stores most.
 */
export async function hiddenSkew(app: Application, maps = [0, 1, 2, 3]): Promise<Shuffle> {
  const shuffle = await app.createShuffle({ name: 'orders', maps: 4, partitions: 8 });
  const random = seededBytes(1);
  const pairs = keyValue(shuffle, { key: codecs.utf8, value: codecs.bytes });
  for (const map of maps) {
    let target = 0;
    await using writer = pairs.writer(map, { partition: () => target });
    const write = async (partition: number, key: string, value: Uint8Array): Promise<void> => {
      target = partition;
      if (!writer.write(key, value)) await writer.drain();
    };
    for (let index = 0; index < 2000; index++)
      await write(index % 8, `${map}/${index}`, random(index % 8 === 6 ? 1300 : 1000));
    for (let index = 0; index < (map === 2 ? 14_600 : 1000); index++)
      await write(5, HOT_KEY, new Uint8Array(0));
    for (let index = 0; index < 2500; index++) await write(1, LONG_KEY, new Uint8Array(0));
    await writer.commit();
  }
  return shuffle;
}
