import { ordered } from './ordered-codec.ts';
import { bytes, json, utf8 } from './plain-codecs.ts';
import { bigint, date, number } from './scalar-codecs.ts';
import { descending, tuple } from './tuple-codecs.ts';

/** All but `json` give bytes that are in the order of their values. */
export const codecs = { bytes, utf8, json, number, bigint, date, tuple, descending, ordered } as const;
