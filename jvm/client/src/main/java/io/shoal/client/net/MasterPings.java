package io.shoal.client.net;

import io.grpc.CallOptions;
import io.grpc.Channel;
import io.grpc.MethodDescriptor;
import io.grpc.protobuf.lite.ProtoLiteUtils;
import io.grpc.stub.ClientCalls;
import io.shoal.protocol.Empty;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;

/**
 * Tells a master that is slow over a call from one that is frozen, cut off or gone. gRPC's own pings take at least 10 s,
 * so these are calls to the standard health service, which needs no credential.
 */
final class MasterPings {
    private static final long FIRST_AFTER_MS = 300;
    private static final long EVERY_MS = 1000;
    private static final long SILENCE_MS = 5000;
    private static final MethodDescriptor<Empty, Empty> HEALTH = MethodDescriptor.newBuilder(
                    ProtoLiteUtils.marshaller(Empty.getDefaultInstance()),
                    ProtoLiteUtils.marshaller(Empty.getDefaultInstance()))
            .setType(MethodDescriptor.MethodType.UNARY)
            .setFullMethodName("grpc.health.v1.Health/Check")
            .build();

    /** It outlasts the call that caused it, so that silence is also found by many short calls. */
    private Future<?> last = CompletableFuture.completedFuture(null);

    private long sentAt = -EVERY_MS;

    /** A call on this channel has had no answer for so long. */
    synchronized void waitedOn(Channel channel, long waitedMs) {
        if (waitedMs < FIRST_AFTER_MS || !last.isDone() || RunningClock.now() - sentAt < EVERY_MS) return;
        sentAt = RunningClock.now();
        last = ClientCalls.futureUnaryCall(channel.newCall(HEALTH, CallOptions.DEFAULT), Empty.getDefaultInstance());
    }

    synchronized boolean isSilent() {
        return !last.isDone() && RunningClock.now() - sentAt >= SILENCE_MS;
    }
}
