package io.shoal.client.wire;

import com.google.common.hash.Hashing;
import com.google.protobuf.ByteString;
import io.shoal.client.AttemptId;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/** Sets of attempts as they travel, and the short hash that names them and fingerprints. */
public final class Digests {
    private static final int ATTEMPT_BYTES = 16;

    private Digests() {}

    public static String of(ByteString bytes) {
        return Hashing.sha256()
                .hashBytes(bytes.asReadOnlyByteBuffer())
                .toString()
                .substring(0, 32);
    }

    public static ByteString join(List<AttemptId> attempts) {
        ByteBuffer bytes = ByteBuffer.allocate(attempts.size() * ATTEMPT_BYTES);
        for (AttemptId attempt : attempts) bytes.putLong(attempt.high()).putLong(attempt.low());
        return ByteString.copyFrom(bytes.array());
    }

    public static List<AttemptId> split(ByteString joined) {
        List<AttemptId> attempts = new ArrayList<>();
        for (ByteBuffer bytes = joined.asReadOnlyByteBuffer(); bytes.hasRemaining(); ) {
            attempts.add(new AttemptId(bytes.getLong(), bytes.getLong()));
        }
        return attempts;
    }
}
