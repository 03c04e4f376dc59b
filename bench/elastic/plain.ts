// The baselines: the same files, moved as simply as Node and the AWS SDK allow.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createReadStream, statSync } from 'node:fs';
import { connect } from 'node:net';
import type { Readable } from 'node:stream';
import { finished, pipeline } from 'node:stream/promises';
import { DeleteObjectCommand, GetObjectCommand, PutObjectCommand, type S3Client } from '@aws-sdk/client-s3';
import { MIB } from '#common/protocol/limits';

const RECEIVER = `
const server = require('node:net').createServer({ allowHalfOpen: true, highWaterMark: ${MIB} }, (socket) => {
  const file = require('node:fs').createWriteStream(process.argv[1], { flush: true, highWaterMark: ${4 * MIB} });
  socket.pipe(file).on('close', () => socket.end());
  server.close();
}).listen(0, '127.0.0.1', () => console.log(server.address().port));
`;

export async function secondsOf(work: () => Promise<unknown>): Promise<number> {
  const startedAt = performance.now();
  await work();
  return (performance.now() - startedAt) / 1000;
}

function read(file: string): Readable {
  return createReadStream(file, { highWaterMark: MIB });
}

/** Gives the seconds that it takes to upload each file in one request, and to download it in another. */
export async function uploadAndDownload(
  client: S3Client,
  Bucket: string,
  files: readonly string[],
): Promise<Record<'out' | 'back', number>> {
  const forEach = (step: (Key: string, file: string) => Promise<unknown>): Promise<number> =>
    secondsOf(async () => {
      for (const [index, file] of files.entries()) await step(`plain/${index}`, file);
    });
  const out = await forEach((Key, file) =>
    client.send(new PutObjectCommand({ Bucket, Key, Body: read(file), ContentLength: statSync(file).size })),
  );
  const back = await forEach(async (Key) => {
    const { Body } = await client.send(new GetObjectCommand({ Bucket, Key }));
    await finished((Body as Readable).resume());
  });
  await forEach((Key) => client.send(new DeleteObjectCommand({ Bucket, Key })));
  return { out, back };
}

/** Gives the seconds that it takes to send the files to another process, which writes and syncs them. */
export async function copyOverTcp(files: readonly string[], target: string): Promise<number> {
  const receiver = spawn(process.execPath, ['-e', RECEIVER, target], {
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const exited = once(receiver, 'exit');
  const [port] = (await once(receiver.stdout, 'data')) as [Buffer];
  const seconds = await secondsOf(async () => {
    const socket = connect(Number(port.toString()), '127.0.0.1').resume();
    for (const file of files) await pipeline(read(file), socket, { end: false });
    await once(socket.end(), 'close');
  });
  await exited;
  return seconds;
}
