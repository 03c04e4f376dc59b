// The Java client's unit tests read the same two files, which keeps the two clients identical.
import { describe, expect, it } from 'vitest';
import { BatchDecoder } from '#client/read/batch-decoder';
import { lengthBytes, readLength, writeLength } from '#client/batch-payload';
import { BatchMemory, type Allocation, SpareBuffers } from '#client/write/batch-memory';
import { BatchEncoder, fingerprintOf } from '#client/write/batch-encoder';
import { HashCollector } from '#client/write/hash-collector';
import { loadZstd } from '#client/zstd';
import { formatAddress } from '#common/address';
import { frameParts } from '#common/data/frame';
import { BATCH_HEADER_BYTES, readBatch } from '#common/protocol/batch';
import { bundleOf, unbundle } from '#common/protocol/bundle';
import { digestOf } from '#common/protocol/ids';
import { CLIENT_KEYS } from '#common/settings/client-keys';
import type { Key } from '#common/settings/keys';
import { loadSettings } from '#common/settings/load';
import { unpackBundle } from '../wire/batches.ts';
import codecs from './codecs.json' with { type: 'json' };
import settings from './settings.json' with { type: 'json' };

const bytesOf = (hex: string): Buffer => Buffer.from(hex, 'hex');
const hexOf = (...parts: Uint8Array[]): string => Buffer.concat(parts).toString('hex');

function decoded(batches: string[]): string[] {
  const decoder = new BatchDecoder();
  return batches.flatMap((hex) =>
    [...(decoder.decode(readBatch(bytesOf(hex))!) ?? [])].map((record) => Buffer.from(record).toString()),
  );
}

describe('codecs', () => {
  const { attempt, lz4, zstd, attemptSet, bundles, frame, checksummed } = codecs;

  it.each(codecs.lengths)('a record length of $length', ({ length, bytes }) => {
    const written = Buffer.alloc(lengthBytes(length));
    writeLength(written, 0, length);
    expect([hexOf(written), readLength(bytesOf(bytes), 0)]).toEqual([bytes, length]);
  });

  it("an attempt's batches, manifest and fingerprint", () => {
    const { id, map, batchBytes } = attempt;
    const memory = new BatchMemory(new SpareBuffers(0), BATCH_HEADER_BYTES + batchBytes);
    const batches: [partition: number, hex: string][] = [];
    const emit = (partition: number, allocation: Allocation): void =>
      void batches.push([partition, hexOf(allocation.bytes)]);
    const encoder = new BatchEncoder({
      attempt: id,
      map,
      compressor: undefined,
      batchBytes,
      memory,
      emit,
      failed: expect.unreachable as never,
    });
    const collector = new HashCollector({ encoder, memory, batchBytes, budgetBytes: 1024 });
    for (const { partition, text } of attempt.records) {
      if (text.length < batchBytes) collector.add(partition, Buffer.from(text));
      else {
        collector.flushPartition(partition);
        encoder.encodeLarge(partition, Buffer.from(text));
      }
    }
    collector.finish();

    expect(batches.sort(([a], [b]) => a - b).map(([, hex]) => hex)).toEqual(attempt.batches);
    const manifest = encoder.manifest(encoder.tallies(), [{ epoch: 1, length: batches.length }]);
    expect(hexOf(manifest.bytes)).toBe(attempt.manifest);
    expect(fingerprintOf(encoder.tallies())).toBe(attempt.fingerprint);
  });

  it('records from batches', () => {
    const byPartition = attempt.records.toSorted((a, b) => a.partition - b.partition);
    expect(decoded(attempt.batches)).toEqual(byPartition.map(({ text }) => text));
    expect(decoded([lz4.batch])).toEqual([lz4.text]);
  });

  it.each(zstd.accepted)('records from zstd: $what', async ({ batch, text, times }) => {
    await loadZstd();
    expect(decoded([batch])).toEqual([text.repeat(times)]);
  });

  it.each(zstd.refused)('no records from zstd: $what', async ({ batch }) => {
    await loadZstd();
    expect(() => decoded([batch])).toThrow(/^cannot decode batch 0 of map 7 .*(zstd frame|codec 2)/);
  });

  it('bundles, also as a client written from the docs reads them', () => {
    const pushed = [...attempt.batches, lz4.batch, attempt.manifest];
    expect(hexOf(bundleOf(pushed.map(bytesOf), 1000))).toBe(bundles.pushed);
    for (const [bundle, ids, batches] of [
      [bundles.pushed, [attempt.id], pushed],
      [bundles.fetched, attemptSet.attempts, bundles.fetchedBatches],
    ] as const) {
      expect(hexOf(unbundle(bytesOf(bundle), bytesOf(ids.join(''))))).toBe(batches.join(''));
      expect(hexOf(...unpackBundle(bytesOf(bundle), [...ids]))).toBe(batches.join(''));
    }
  });

  it("a set's digest", () => {
    expect(digestOf(bytesOf(attemptSet.attempts.join('')))).toBe(attemptSet.digest);
  });

  it('a frame', () => {
    const parts = frameParts(frame.type, frame.id, bytesOf(frame.message), [bytesOf(frame.payload)]);
    expect(hexOf(...parts)).toBe(checksummed.frame);
  });
});

describe('settings', () => {
  const load = (overrides: Record<string, string>) =>
    loadSettings({ role: 'client', overrides, env: {} }).settings;

  it('are the same keys, with the same defaults', () => {
    const loaded = load({});
    const keys = Object.keys(CLIENT_KEYS) as Key[];
    expect(Object.fromEntries(keys.map((key) => [key, loaded[key]]))).toEqual(settings.defaults);
  });

  it.each(settings.accepted as [Key, string, unknown][])('%s takes "%s"', (key, text, value) => {
    expect(load({ [`spark.rss.${key}`]: text })[key]).toBe(value);
  });

  it.each(settings.refused)('%s refuses "%s"', (key, text) => {
    expect(() => load({ [`spark.rss.${key}`]: text })).toThrow(`rss.${key}`);
  });

  it.each(settings.addresses)('"%s" means %s', (text, meant) => {
    expect(load({ 'rss.master.address': text })['master.address'].map(formatAddress).join()).toBe(meant);
  });
});
