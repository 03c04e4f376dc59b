package io.shoal.tez.common;

import io.shoal.client.AttemptId;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.security.SecureRandom;
import java.util.Optional;
import org.apache.tez.runtime.library.shuffle.impl.ShuffleUserPayloads.DataMovementEventPayloadProto;

/** Where an output is in Shoal. It takes the place of a host and a path in the event that tells consumers of it. */
public record StoredOutput(String shuffle, AttemptId attempt) {
    /** A consumer's report about such an output begins so. */
    public static final String UNREADABLE = "An output cannot be read from Shoal: ";

    private static final String HOST = "shoal.invalid";

    /** The id has the task's index, and then a random number, since a recovered DAG may number an attempt again. */
    public static StoredOutput next(String shuffle, int task) {
        return new StoredOutput(shuffle, new AttemptId(task, new SecureRandom().nextLong()));
    }

    public static Optional<StoredOutput> in(DataMovementEventPayloadProto payload) {
        if (!payload.getHost().equals(HOST)) return Optional.empty();
        String[] parts = payload.getPathComponent().split(" ");
        return Optional.of(new StoredOutput(parts[0], AttemptId.parse(parts[1])));
    }

    public static DataMovementEventPayloadProto parse(ByteBuffer payload) throws IOException {
        byte[] bytes = new byte[payload.remaining()];
        payload.duplicate().get(bytes);
        return DataMovementEventPayloadProto.parseFrom(bytes);
    }

    public static ByteBuffer relocate(DataMovementEventPayloadProto payload, String host, int port, String path) {
        return ByteBuffer.wrap(payload.toBuilder()
                .setHost(host)
                .setPort(port)
                .setPathComponent(path)
                .build()
                .toByteArray());
    }

    public int task() {
        return (int) attempt.high();
    }

    public ByteBuffer addTo(DataMovementEventPayloadProto payload) {
        return relocate(payload, HOST, 0, shuffle + " " + attempt);
    }
}
