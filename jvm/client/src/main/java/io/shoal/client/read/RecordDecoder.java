package io.shoal.client.read;

import com.google.common.io.ByteStreams;
import io.shoal.client.Envelope;
import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import io.shoal.client.wire.Batch;
import io.shoal.client.wire.Codec;
import io.shoal.client.wire.Limits;
import io.shoal.client.wire.RecordLength;
import io.shoal.client.wire.Zstd;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.Locale;
import java.util.Optional;
import java.util.zip.DataFormatException;
import net.jpountz.lz4.LZ4Exception;
import net.jpountz.lz4.LZ4Factory;
import net.jpountz.lz4.LZ4SafeDecompressor;

/** Turns checked batches, given in order, into records. */
final class RecordDecoder {
    private static final LZ4SafeDecompressor LZ4 = LZ4Factory.fastestInstance().safeDecompressor();

    private final Optional<Envelope> envelope;
    private final Zstd zstd;
    private byte[] unpacked = {};
    private Batch.Header header;
    // What is left of the current batch's raw payload.
    private byte[] raw;
    private int at;
    private int end;
    // A record that spans batches.
    private byte[] large;
    private int largeFilled;
    // The current record.
    private byte[] array;
    private int offset;
    private int length;

    RecordDecoder(Optional<Envelope> envelope, Zstd zstd) {
        this.envelope = envelope;
        this.zstd = zstd;
    }

    Batch.Header header() {
        return header;
    }

    byte[] array() {
        return array;
    }

    int offset() {
        return offset;
    }

    int length() {
        return length;
    }

    void load(Batch stored) {
        header = stored.header();
        Batch batch = unwrap(stored);
        if (header.codec() == Codec.NONE.ordinal()) {
            // The checksum covers only the wrapped bytes, so it cannot tell that an envelope has dropped some.
            if (batch.length() != header.rawLength()) throw malformed("its length is not the one in its header");
            raw = batch.array();
            at = batch.offset();
            end = at + batch.length();
        } else {
            end = decompress(batch);
            at = 0;
            raw = unpacked;
        }
    }

    /** Moves to the batch's next record, if it completes one more. */
    boolean next() {
        if (at == end) return false;
        if (header.fragment() != 0) return addFragment();
        length = RecordLength.read(raw, at, end);
        offset = at + RecordLength.size(length);
        if (length < 0 || length > end - offset) throw malformed("a record runs past its end");
        array = raw;
        at = offset + length;
        return true;
    }

    private boolean addFragment() {
        if ((header.fragment() & Batch.CONTINUES) == 0) {
            int size = RecordLength.read(raw, at, end);
            if (size < 0 || size > Limits.MAX_RECORD_BYTES) throw malformed("a record is too large");
            // The last record may be as large, and need not be held meanwhile.
            array = null;
            large = new byte[size];
            largeFilled = 0;
            at += RecordLength.size(size);
        }
        if (large == null || end - at > large.length - largeFilled) throw malformed("a fragment does not fit");
        System.arraycopy(raw, at, large, largeFilled, end - at);
        largeFilled += end - at;
        at = end;
        if ((header.fragment() & Batch.GOES_ON) != 0) return false;
        if (largeFilled < large.length) throw malformed("a record ends early");
        array = large;
        offset = 0;
        length = large.length;
        large = null;
        return true;
    }

    private Batch unwrap(Batch batch) {
        if (header.kind() == Batch.RECORDS) return batch;
        if (header.kind() != Batch.WRAPPED || !envelope.isPresent()) throw malformed("it is wrapped by another engine");
        var stored = new ByteArrayInputStream(batch.array(), batch.offset(), batch.length());
        try (InputStream unwrapping = envelope.get().unwrap(stored)) {
            byte[] payload = ByteStreams.toByteArray(ByteStreams.limit(unwrapping, Limits.MAX_BATCH_BYTES));
            return new Batch(header, payload, 0, payload.length);
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }

    private int decompress(Batch batch) {
        int rawLength = header.rawLength();
        boolean isZstd = header.codec() == Codec.ZSTD.ordinal();
        if (!(isZstd || header.codec() == Codec.LZ4.ordinal()) || rawLength < 0 || rawLength > Limits.MAX_BATCH_BYTES) {
            throw malformed("codec " + header.codec() + ", " + rawLength + " bytes");
        }
        if (unpacked.length < rawLength) unpacked = new byte[rawLength + rawLength / 8];
        try {
            int given = isZstd
                    ? zstd.decompress(batch, unpacked, rawLength)
                    : LZ4.decompress(batch.array(), batch.offset(), batch.length(), unpacked, 0, rawLength);
            if (given == rawLength) return rawLength;
        } catch (LZ4Exception | DataFormatException failure) {
            throw malformed(failure.getMessage());
        }
        throw malformed("it is shorter than its header says");
    }

    /** Its checksum holds, so its writer made it this way, and no other copy will differ. */
    private ShoalException malformed(String why) {
        return new ShoalException(
                Code.UNSUPPORTED,
                String.format(
                        Locale.ROOT,
                        "cannot decode batch %d of map %d in partition %d: %s",
                        header.number(),
                        header.map(),
                        header.partition(),
                        why));
    }
}
