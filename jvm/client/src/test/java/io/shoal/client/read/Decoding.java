package io.shoal.client.read;

import io.shoal.client.Envelope;
import io.shoal.client.wire.Batch;
import io.shoal.client.wire.Zstd;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/** Lets tests of writing decode what was written. */
public final class Decoding {
    public static final Zstd ZSTD = new Zstd(1);

    private Decoding() {}

    public static List<String> records(List<byte[]> batches, Optional<Envelope> envelope) {
        var decoder = new RecordDecoder(envelope, ZSTD);
        List<String> records = new ArrayList<>();
        for (byte[] batch : batches) {
            decoder.load(Batch.decode(batch, 0, batch.length));
            while (decoder.next()) {
                records.add(
                        new String(decoder.array(), decoder.offset(), decoder.length(), StandardCharsets.ISO_8859_1));
            }
        }
        return records;
    }
}
