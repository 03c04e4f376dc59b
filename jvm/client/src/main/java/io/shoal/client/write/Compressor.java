package io.shoal.client.write;

import io.shoal.client.wire.Codec;
import io.shoal.client.wire.Zstd;
import net.jpountz.lz4.LZ4Compressor;
import net.jpountz.lz4.LZ4Factory;

/** Compresses one writer's batches. A batch that hardly shrinks is stored raw, and costs the reader nothing. */
abstract class Compressor {
    private byte[] packed = {};

    static Compressor of(Codec codec, Zstd zstd) {
        return switch (codec) {
            case NONE -> new None();
            case LZ4 -> new WithLz4();
            case ZSTD -> new WithZstd(zstd);
        };
    }

    /** Gives the length in {@link #packed}, or -1 if the batch should be stored raw. */
    abstract int compress(byte[] raw, int offset, int length);

    final byte[] packed() {
        return packed;
    }

    final byte[] room(int sizeBytes) {
        if (packed.length < sizeBytes) packed = new byte[sizeBytes + sizeBytes / 2];
        return packed;
    }

    private static final class None extends Compressor {
        @Override
        int compress(byte[] raw, int offset, int length) {
            return -1;
        }
    }

    /** Whoever chooses zstd would rather save bytes than time. */
    private static final class WithZstd extends Compressor {
        private static final int MIN_BYTES = 32;

        private final Zstd zstd;

        WithZstd(Zstd zstd) {
            this.zstd = zstd;
        }

        @Override
        int compress(byte[] raw, int offset, int length) {
            if (length < MIN_BYTES) return -1;
            int packedLength = zstd.compress(raw, offset, length, room(Zstd.maxCompressedLength(length)));
            return packedLength < length - length / 32 ? packedLength : -1;
        }
    }

    /**
     * Rows of random values have just enough repeats to make LZ4 slow, and too few to make it pay. So after a run of
     * such batches it tries only a sample, until one pays again.
     */
    private static final class WithLz4 extends Compressor {
        private static final LZ4Compressor LZ4 = LZ4Factory.fastestInstance().fastCompressor();
        /** Below this, a call to the compressor costs more than it can save. */
        private static final int MIN_BYTES = 256;
        /** A smaller batch that does not shrink says little about the data. */
        private static final int TELLING_BYTES = 4096;
        /** It is odd, so that the sample does not keep to the same partitions. */
        private static final int SAMPLE_EVERY = 15;

        private long sincePaid;

        @Override
        int compress(byte[] raw, int offset, int length) {
            if (length < MIN_BYTES) return -1;
            if (length >= TELLING_BYTES && ++sincePaid > SAMPLE_EVERY && sincePaid % SAMPLE_EVERY != 0) return -1;
            byte[] room = room(LZ4.maxCompressedLength(length));
            int packedLength = LZ4.compress(raw, offset, length, room, 0, room.length);
            if (packedLength >= length - length / 16) return -1;
            sincePaid = 0;
            return packedLength;
        }
    }
}
