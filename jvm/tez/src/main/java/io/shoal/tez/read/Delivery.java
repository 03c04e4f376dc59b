package io.shoal.tez.read;

import io.shoal.tez.common.StoredOutput;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.Optional;
import org.apache.tez.runtime.api.Event;
import org.apache.tez.runtime.api.events.CompositeRoutedDataMovementEvent;
import org.apache.tez.runtime.api.events.DataMovementEvent;
import org.apache.tez.runtime.api.events.InputFailedEvent;
import org.apache.tez.runtime.api.events.InputReadErrorEvent;
import org.apache.tez.runtime.library.shuffle.impl.ShuffleUserPayloads.DataMovementEventPayloadProto;

/** One event's worth of an output in Shoal: {@code count} partitions, which auto-reduce may have joined for one task. */
record Delivery(
        StoredOutput output, DataMovementEventPayloadProto payload, int from, int count, int target, int version) {
    /** Gives none for an event that is not about an output in Shoal. */
    static Optional<Delivery> of(Event event) throws IOException {
        if (event instanceof DataMovementEvent one)
            return of(one.getUserPayload(), one.getSourceIndex(), 1, one.getTargetIndex(), one.getVersion());
        if (event instanceof CompositeRoutedDataMovementEvent many)
            return of(
                    many.getUserPayload(),
                    many.getSourceIndex(),
                    many.getCount(),
                    many.getTargetIndex(),
                    many.getVersion());
        return Optional.empty();
    }

    private static Optional<Delivery> of(ByteBuffer bytes, int from, int count, int target, int version)
            throws IOException {
        DataMovementEventPayloadProto payload = StoredOutput.parse(bytes);
        return StoredOutput.in(payload).map(output -> new Delivery(output, payload, from, count, target, version));
    }

    boolean canShareReadWith(Delivery other) {
        return output.shuffle().equals(other.output.shuffle()) && from == other.from && count == other.count;
    }

    boolean isVoidedBy(InputFailedEvent failed) {
        return failed.getVersion() == version
                && failed.getTargetIndex() >= target
                && failed.getTargetIndex() < target + count;
    }

    Event movedTo(String host, int port, String path) {
        return CompositeRoutedDataMovementEvent.create(
                from, target, count, version, StoredOutput.relocate(payload, host, port, path));
    }

    /** It says that the source's disk is at fault, for Tez then reruns the source without waiting for more reports. */
    Event unreadable(String why, String host) {
        return InputReadErrorEvent.create(StoredOutput.UNREADABLE + why, target, version, false, true, host);
    }
}
