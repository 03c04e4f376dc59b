package io.shoal.client.write;

import io.shoal.client.AttemptId;
import io.shoal.client.Envelope;
import io.shoal.client.wire.Batch;
import io.shoal.client.wire.Codec;
import io.shoal.client.wire.RecordLength;
import io.shoal.client.wire.Zstd;
import io.shoal.client.write.Tallies.Tally;
import io.shoal.protocol.Manifest;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.util.Optional;

/** Numbers, compresses and checksums one attempt's batches. */
final class BatchEncoder {
    record Options(AttemptId attempt, int map, Codec codec, Zstd zstd, int batchBytes, Optional<Envelope> envelope) {}

    interface Sink {
        void accept(int partition, int number, byte[] batch);
    }

    private final Options options;
    private final Tallies tallies;
    private final Sink sink;
    private final Compressor compressor;

    BatchEncoder(Options options, Tallies tallies, Sink sink) {
        this.options = options;
        this.tallies = tallies;
        this.sink = sink;
        compressor = Compressor.of(options.codec, options.zstd);
    }

    int batchBytes() {
        return options.batchBytes;
    }

    int partitions() {
        return tallies.partitions();
    }

    void count(int partition, int recordBytes) {
        Tally tally = tallies.of(partition);
        tally.records++;
        tally.bytes += recordBytes;
    }

    /** {@code raw} starts with whole records, each after its length. */
    void encode(int partition, byte[] raw, int length, int records) {
        emit(partition, raw, 0, length, records, 0);
    }

    /** Gives one record of any size batches of its own. */
    void encodeAlone(int partition, byte[] record, int offset, int length) {
        byte[] first = new byte[Math.min(RecordLength.size(length) + length, batchBytes())];
        int start = RecordLength.write(first, 0, length);
        int done = first.length - start;
        System.arraycopy(record, offset, first, start, done);
        emit(partition, first, 0, first.length, done == length ? 1 : 0, done == length ? 0 : Batch.GOES_ON);
        while (done < length) {
            int size = Math.min(length - done, batchBytes());
            boolean last = done + size == length;
            emit(partition, record, offset + done, size, last ? 1 : 0, Batch.CONTINUES | (last ? 0 : Batch.GOES_ON));
            done += size;
        }
    }

    byte[] encodeManifest(Manifest manifest) {
        byte[] payload = manifest.toByteArray();
        var header = new Batch.Header(
                options.attempt, options.map, Batch.MANIFEST_PARTITION, 0, 0, payload.length, 0, 0, Batch.MANIFEST);
        return new Batch(header, payload, 0, payload.length).encode();
    }

    private void emit(int partition, byte[] raw, int offset, int length, int records, int fragment) {
        Tally tally = tallies.of(partition);
        int number = tally.batches++;
        tally.crc.update(raw, offset, length);

        int packedLength = compressor.compress(raw, offset, length);
        Codec codec = packedLength < 0 ? Codec.NONE : options.codec;
        int kind = options.envelope.isPresent() ? Batch.WRAPPED : Batch.RECORDS;
        var header = new Batch.Header(
                options.attempt, options.map, partition, number, records, length, codec.ordinal(), fragment, kind);
        Batch batch = codec != Codec.NONE
                ? new Batch(header, compressor.packed(), 0, packedLength)
                : new Batch(header, raw, offset, length);
        if (kind == Batch.WRAPPED) batch = wrap(batch, options.envelope.get());

        tally.storedBytes += batch.length();
        sink.accept(partition, number, batch.encode());
    }

    private static Batch wrap(Batch batch, Envelope envelope) {
        var stored = new ByteArrayOutputStream(batch.length() + Envelope.MAX_OVERHEAD_BYTES);
        try (OutputStream wrapping = envelope.wrap(stored)) {
            wrapping.write(batch.array(), batch.offset(), batch.length());
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
        return new Batch(batch.header(), stored.toByteArray(), 0, stored.size());
    }
}
