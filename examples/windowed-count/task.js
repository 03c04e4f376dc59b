import { codecs, keyValue, openShuffle } from 'shoal';

/** Runs `work` for each window that the coordinator sends, and replies with its result. An error ends the process. */
export function serveWindows(work) {
  const index = Number(process.argv[2]);
  process.on('disconnect', () => process.exit());
  process.on('message', async ({ window, handle }) => {
    const shuffle = await openShuffle(handle);
    const counts = keyValue(shuffle, { key: codecs.utf8, value: codecs.json });
    const result = await work(counts, index, window);
    await shuffle.close();
    process.send({ window, result });
  });
}
