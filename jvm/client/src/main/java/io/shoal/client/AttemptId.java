package io.shoal.client;

import com.google.common.io.BaseEncoding;
import io.shoal.client.ShoalException.Code;
import io.shoal.client.wire.Limits;
import java.io.Serializable;
import java.nio.ByteBuffer;

/** Names one run of one map: 16 bytes, the most significant first. It must never be used for another run. */
public final class AttemptId implements Serializable {
    private static final long serialVersionUID = 0;
    private static final BaseEncoding HEX = BaseEncoding.base16().lowerCase().ignoreCase();

    private final long high;
    private final long low;

    public AttemptId(long high, long low) {
        this.high = high;
        this.low = low;
    }

    public static AttemptId parse(String hex) {
        if (Limits.required("hex", hex).length() != 32 || !HEX.canDecode(hex)) {
            throw new ShoalException(
                    Code.INVALID_ARGUMENT, "an attempt id is 32 hexadecimal digits, not \"" + hex + "\"");
        }
        ByteBuffer bytes = ByteBuffer.wrap(HEX.decode(hex));
        return new AttemptId(bytes.getLong(), bytes.getLong());
    }

    public long high() {
        return high;
    }

    public long low() {
        return low;
    }

    @Override
    public boolean equals(Object other) {
        return other instanceof AttemptId id && id.high == high && id.low == low;
    }

    @Override
    public int hashCode() {
        return 31 * Long.hashCode(high) + Long.hashCode(low);
    }

    @Override
    public String toString() {
        return HEX.encode(ByteBuffer.allocate(16).putLong(high).putLong(low).array());
    }
}
