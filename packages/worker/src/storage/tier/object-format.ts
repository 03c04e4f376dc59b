// An object holds sealed copies of one shuffle. Numbers are little-endian.
//
//   data       each copy's batches, by partition and map. Index pages come in between once they fill 4 MiB
//   manifests  each copy's manifests
//   index      the remaining pages, as in page-format.ts
//   summary    an ObjectSummary message
//   footer     0 summary length   4 length from the manifests on   8 format
//             12 CRC-32 of the summary and of the footer up to here   16 magic "SHOB"
import { crc32 } from '@node-rs/crc32';
import { ShoalError } from '#common/errors';
import { decode, encode, type ObjectSummary, type ObjectSummaryInit } from '#common/protocol/messages';
import { STORE_FORMAT } from '../index/block-format.ts';
import { BAD_CHECKSUM } from '../index/block-index.ts';

const FOOTER_BYTES = 20;
const CHECKED_BYTES = 12;
const MAGIC = 0x424f4853;

/** Both lengths run to the end of the object. */
export interface Footer {
  readonly summaryBytes: number;
  /** The tail is all but the data. */
  readonly tailBytes: number;
}

/** Gives the summary and the footer, which follow `beforeBytes` of manifests and index. */
export function encodeEnd(summary: ObjectSummaryInit, beforeBytes: number): Buffer {
  const end = Buffer.concat([encode('ObjectSummary', summary), Buffer.alloc(FOOTER_BYTES)]);
  const footer = end.length - FOOTER_BYTES;
  end.writeUInt32LE(footer, footer);
  end.writeUInt32LE(Math.min(beforeBytes + end.length, 2 ** 32 - 1), footer + 4);
  end.writeUInt32LE(STORE_FORMAT, footer + 8);
  end.writeUInt32LE(crc32(end.subarray(0, footer + CHECKED_BYTES)), footer + CHECKED_BYTES);
  end.writeUInt32LE(MAGIC, footer + 16);
  return end;
}

/** `last` is the last bytes of an object. */
export function decodeFooter(last: Buffer, objectBytes: number): Footer {
  const footer = last.length - FOOTER_BYTES;
  if (footer < 0 || last.readUInt32LE(footer + 16) !== MAGIC) throw damaged();
  const summaryBytes = last.readUInt32LE(footer) + FOOTER_BYTES;
  const tailBytes = last.readUInt32LE(footer + 4);
  if (summaryBytes > tailBytes || tailBytes > objectBytes) throw damaged();
  return { summaryBytes, tailBytes };
}

export function decodeSummary(last: Buffer, { summaryBytes }: Footer): ObjectSummary {
  const [start, footer] = [last.length - summaryBytes, last.length - FOOTER_BYTES];
  if (crc32(last.subarray(start, footer + CHECKED_BYTES)) !== last.readUInt32LE(footer + CHECKED_BYTES))
    throw damaged();
  const format = last.readUInt32LE(footer + 8);
  if (format > STORE_FORMAT)
    throw new ShoalError(
      'UNAVAILABLE',
      `an object has format ${format}, which needs a newer release of Shoal`,
    );
  return decode('ObjectSummary', last.subarray(start, footer));
}

function damaged(): Error {
  return Object.assign(new Error("the object's summary is damaged"), { code: BAD_CHECKSUM });
}
