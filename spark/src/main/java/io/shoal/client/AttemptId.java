package io.shoal.client;

import java.io.Serializable;
import java.util.HexFormat;

/** Names one run of one map: 16 bytes, the most significant first. It must never be used for another run. */
public record AttemptId(long high, long low) implements Serializable {
    public static AttemptId parse(String hex) {
        return new AttemptId(HexFormat.fromHexDigitsToLong(hex, 0, 16), HexFormat.fromHexDigitsToLong(hex, 16, 32));
    }

    @Override
    public String toString() {
        return HexFormat.of().toHexDigits(high) + HexFormat.of().toHexDigits(low);
    }
}
