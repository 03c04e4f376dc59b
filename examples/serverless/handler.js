// A map task as a serverless function. Only the two native modules must stay outside its bundle:
//
//   esbuild handler.js --bundle --platform=node --external:@node-rs/crc32 --external:lz4-napi --outfile=handler.cjs
import { codecs, keyValue, openShuffle } from 'shoal';

export async function handler({ handle, map, words }) {
  const shuffle = await openShuffle(handle);
  try {
    const counts = keyValue(shuffle, { key: codecs.utf8, value: codecs.json });
    const writer = counts.writer(map, { combine: (a, b) => a + b });
    for (const word of words) if (!writer.write(word, 1)) await writer.drain();
    return await writer.commit();
  } finally {
    await shuffle.close();
  }
}
