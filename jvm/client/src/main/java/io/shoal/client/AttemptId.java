package io.shoal.client;

import io.shoal.client.ShoalException.Code;
import io.shoal.client.wire.Limits;
import java.io.Serializable;
import java.util.HexFormat;

/** Names one run of one map: 16 bytes, the most significant first. It must never be used for another run. */
public record AttemptId(long high, long low) implements Serializable {
    public static AttemptId parse(String hex) {
        if (Limits.required("hex", hex).length() != 32 || !hex.chars().allMatch(HexFormat::isHexDigit)) {
            throw new ShoalException(
                    Code.INVALID_ARGUMENT, "an attempt id is 32 hexadecimal digits, not \"" + hex + "\"");
        }
        return new AttemptId(HexFormat.fromHexDigitsToLong(hex, 0, 16), HexFormat.fromHexDigitsToLong(hex, 16, 32));
    }

    @Override
    public String toString() {
        return HexFormat.of().toHexDigits(high) + HexFormat.of().toHexDigits(low);
    }
}
