// A manifest has four numbers for each tiny batch. protobufjs would make an object of half of them, so it is read here.
import { ShoalError } from '#common/errors';
import { MAX_MAP_KEYS, shortKey } from '#common/protocol/heavy-keys';
import { MAX_RANGE_PARTITIONS } from '#common/protocol/limits';
import { decode, type HeavyKey, type StreamLength } from '#common/protocol/messages';
import { VarintReader } from '#common/protocol/varints';

/** The lists are parallel, and are valid until the next manifest is read. */
export interface ManifestView {
  readonly length: number;
  readonly partitions: Float64Array;
  readonly batches: Float64Array;
  readonly records: Float64Array;
  readonly bytes: Float64Array;
  readonly streams: StreamLength[];
  /** Only a survey needs the keys, so they are decoded on request. Those that are malformed are left out. */
  readonly keys: () => HeavyKey[];
}

const WIRE = { varint: 0, fixed64: 1, delimited: 2, fixed32: 5 };
const STREAMS_FIELD = 5;
const KEYS_FIELD = 40;
/** These are fields 1 to 4: partitions, batches, records and bytes. */
const lists = Array.from({ length: 4 }, () => new Float64Array(MAX_RANGE_PARTITIONS));

export function readManifest(source: Uint8Array, start = 0, end = source.length): ManifestView {
  const input = new VarintReader(source, start, end);
  const lengths = [0, 0, 0, 0];
  const streams: StreamLength[] = [];
  const encodedKeys: Uint8Array[] = [];
  while (!input.done) {
    const tag = input.number();
    const [field, type] = [Math.floor(tag / 8), tag % 8];
    const from = type === WIRE.delimited ? input.skip(input.number()) : skipValue(input, type);
    const list = field > 0 ? lists[field - 1] : undefined;
    if (list) {
      let length = lengths[field - 1]!;
      for (const values = new VarintReader(source, from, input.at); !values.done;)
        list[length++] = values.number();
      lengths[field - 1] = length;
    } else if (field === STREAMS_FIELD) streams.push(decode('StreamLength', source.subarray(from, input.at)));
    else if (field === KEYS_FIELD && encodedKeys.length < MAX_MAP_KEYS)
      encodedKeys.push(source.subarray(from, input.at));
  }
  const length = lengths[0]!;
  if (length > MAX_RANGE_PARTITIONS || lengths.some((other) => other !== length)) throw unevenManifest();
  const keys = (): HeavyKey[] => encodedKeys.flatMap(readKey);
  return {
    length,
    partitions: lists[0]!,
    batches: lists[1]!,
    records: lists[2]!,
    bytes: lists[3]!,
    streams,
    keys,
  };
}

function readKey(encoded: Uint8Array): HeavyKey[] {
  try {
    const heavy = decode('HeavyKey', encoded);
    return [{ ...heavy, key: shortKey(heavy.key) }];
  } catch {
    return [];
  }
}

export function unevenManifest(): ShoalError {
  return new ShoalError(
    'INVALID_ARGUMENT',
    'a manifest must give batches, records and bytes for each non-empty partition, and no other',
  );
}

/** Gives where the value starts. */
function skipValue(input: VarintReader, type: number): number {
  const { at } = input;
  if (type === WIRE.varint) input.number();
  else if (type === WIRE.fixed64 || type === WIRE.fixed32) input.skip(type === WIRE.fixed64 ? 8 : 4);
  else throw new ShoalError('INVALID_ARGUMENT', `malformed Manifest message: wire type ${type}`);
  return at;
}
