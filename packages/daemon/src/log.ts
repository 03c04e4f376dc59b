import { resolve } from 'node:path';
import { destination, type Logger, pino, stdTimeFunctions } from 'pino';
import { messageOf, ShoalError } from '#common/errors';
import { ignore } from '#common/runtime/waiting';

type Destination = ReturnType<typeof destination>;

const ROTATION = { size: '64m', limit: { count: 10, removeOtherLogFiles: true } };
/** Writes are synchronous, so that a crash loses no line. Lines that a full disk refuses wait up to this size. */
const WRITING = { sync: true, maxLength: 2 ** 20 };

/** JSON lines on standard error, or in files that are rotated: `a.log` gives `a.1.log`, `a.2.log` and so on. */
export async function openLog(name: string, level: string, file: string | undefined): Promise<Logger> {
  const stream =
    file === undefined ? destination({ dest: 2, ...WRITING }) : await openRotating(resolve(file));
  // pino flushes after a fatal line, which on a full disk is tried for ever. Each write has been tried already.
  stream.flushSync = ignore;
  let reported = false;
  // A daemon that cannot log can still serve.
  stream.on('error', (error: Error) => {
    if (!reported) console.error(`shoal: cannot write the log: ${error.message}`);
    reported = true;
  });
  const formatters = { level: (label: string): object => ({ level: label }) };
  return pino({ name, level, formatters, timestamp: stdTimeFunctions.isoTime }, stream);
}

async function openRotating(file: string): Promise<Destination> {
  // It runs in this thread: a transport's thread would cost a second heap.
  const { default: roll } = await import('pino-roll');
  try {
    return await roll({ file, mkdir: true, ...ROTATION, ...WRITING });
  } catch (cause) {
    throw new ShoalError('INVALID_CONFIG', `cannot open the log ${file}: ${messageOf(cause)}`, { cause });
  }
}
