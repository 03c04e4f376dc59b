package io.shoal.client.net;

import com.google.protobuf.InvalidProtocolBufferException;
import com.google.protobuf.Parser;
import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import io.shoal.client.wire.Frame;

/** A worker's answer, with batches in the first {@code payloadBytes} of its payload. */
public record Reply<T>(T message, byte[] payload, int payloadBytes) {
    static <T> Reply<T> of(Frame frame, Parser<T> parser) {
        try {
            return new Reply<>(parser.parseFrom(frame.message()), frame.payload(), frame.payloadBytes());
        } catch (InvalidProtocolBufferException malformed) {
            throw new ShoalException(Code.INTERNAL, "a worker sent a malformed message", malformed);
        }
    }
}
