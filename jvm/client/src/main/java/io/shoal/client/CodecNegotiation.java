package io.shoal.client;

import io.shoal.client.wire.Codec;
import io.shoal.client.wire.Zstd;
import io.shoal.protocol.CreateShuffleRequest;
import io.shoal.protocol.ShuffleShape;
import java.util.concurrent.atomic.AtomicBoolean;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Asks for one application's codec in a way that a master which lacks zstd answers with LZ4. */
final class CodecNegotiation {
    private static final Logger LOG = LoggerFactory.getLogger(CodecNegotiation.class);

    private final Codec wanted;
    private final AtomicBoolean warned = new AtomicBoolean();

    CodecNegotiation(Codec wanted) {
        this.wanted = wanted;
    }

    /** Gives the fields of a request that concern the codec. */
    CreateShuffleRequest offer() {
        var offer = CreateShuffleRequest.newBuilder().addFeatures(Zstd.FEATURE);
        if (wanted != Codec.ZSTD) return offer.setCodec(wanted.ordinal()).build();
        return offer.setCodec(Codec.LZ4.ordinal())
                .setPreferredCodec(wanted.ordinal())
                .build();
    }

    void answered(ShuffleShape shape) {
        if (shape.getCodec() == wanted.ordinal() || warned.getAndSet(true)) return;
        LOG.warn(
                "The codec is zstd, but shuffle {} uses lz4: a Shoal master is too old for zstd, or is away",
                shape.getId());
    }
}
