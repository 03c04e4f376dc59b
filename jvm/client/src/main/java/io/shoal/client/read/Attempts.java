package io.shoal.client.read;

import com.google.common.collect.ImmutableList;
import com.google.protobuf.ByteString;
import io.shoal.client.AttemptId;
import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import io.shoal.client.wire.Digests;
import io.shoal.protocol.AttemptSet;
import io.shoal.protocol.Endpoint;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** The attempts that a read sticks to. Workers know them by digest, and name each by its index. */
public final class Attempts {
    private final Map<AttemptId, Integer> indexes = new HashMap<>();
    private final List<AttemptId> list;
    private final ByteString bytes;
    private final String digest;
    /** The incarnations that have been sent the whole set. */
    private final Set<String> informed = ConcurrentHashMap.newKeySet();

    Attempts(List<AttemptId> attempts) {
        for (AttemptId attempt : attempts) {
            if (indexes.putIfAbsent(attempt, indexes.size()) != null) {
                throw new ShoalException(Code.INVALID_ARGUMENT, "attempt " + attempt + " is named twice");
            }
        }
        list = ImmutableList.copyOf(attempts);
        bytes = Digests.join(attempts);
        digest = Digests.of(bytes);
    }

    public ByteString bytes() {
        return bytes;
    }

    List<AttemptId> list() {
        return list;
    }

    int size() {
        return indexes.size();
    }

    /** -1 if it is not one of them. */
    int indexOf(AttemptId attempt) {
        return indexes.getOrDefault(attempt, -1);
    }

    /** The set as this worker needs it named. */
    AttemptSet nameFor(Endpoint endpoint) {
        AttemptSet.Builder name = AttemptSet.newBuilder().setDigest(digest);
        return (informed.contains(endpoint.getIncarnation()) ? name : name.setAttempts(bytes)).build();
    }

    void knownTo(Endpoint endpoint) {
        informed.add(endpoint.getIncarnation());
    }

    /** The worker may have dropped the set. */
    void resendTo(Endpoint endpoint) {
        informed.remove(endpoint.getIncarnation());
    }
}
