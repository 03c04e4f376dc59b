package io.shoal.client.write;

import com.google.protobuf.ByteString;
import io.shoal.client.wire.Digests;
import io.shoal.protocol.Manifest;
import java.util.zip.CRC32;

/** What one attempt has put into batches, for each partition. */
final class Tallies {
    static final class Tally {
        /** The checksum covers the raw payloads, joined. */
        final CRC32 crc = new CRC32();

        int batches;
        long records;
        /** This counts the records without their lengths. */
        long bytes;

        long storedBytes;
        /** This stays 0 unless the engine counts its rows. */
        long rows;
    }

    private final Tally[] tallies;

    Tallies(int partitions) {
        tallies = new Tally[partitions];
    }

    int partitions() {
        return tallies.length;
    }

    Tally of(int partition) {
        if (tallies[partition] == null) tallies[partition] = new Tally();
        return tallies[partition];
    }

    long[] storedBytes() {
        long[] sizes = new long[tallies.length];
        for (int partition = 0; partition < sizes.length; partition++) {
            if (tallies[partition] != null) sizes[partition] = tallies[partition].storedBytes;
        }
        return sizes;
    }

    Manifest.Builder manifest(int from, int to) {
        Manifest.Builder manifest = Manifest.newBuilder();
        for (int partition = from; partition < to; partition++) {
            Tally tally = tallies[partition];
            if (tally == null || tally.batches == 0) continue;
            manifest.addPartitions(partition)
                    .addBatches(tally.batches)
                    .addRecords(tally.rows > 0 ? tally.rows : tally.records)
                    .addBytes(tally.bytes);
        }
        return manifest;
    }

    String fingerprint() {
        var lines = new StringBuilder();
        for (int partition = 0; partition < tallies.length; partition++) {
            Tally tally = tallies[partition];
            if (tally == null || tally.batches == 0) continue;
            lines.append(partition + " " + tally.records + " " + tally.bytes + " " + tally.crc.getValue() + "\n");
        }
        return Digests.of(ByteString.copyFromUtf8(lines.toString()));
    }
}
