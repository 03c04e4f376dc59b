package io.shoal.client.net;

import com.google.common.net.HostAndPort;
import io.grpc.CallOptions;
import io.grpc.ManagedChannel;
import io.grpc.Metadata;
import io.grpc.MethodDescriptor;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import io.grpc.netty.NettyChannelBuilder;
import io.grpc.stub.ClientCalls;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.socket.nio.NioSocketChannel;
import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import io.shoal.client.wire.Limits;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;

/** Calls to the master, repeated until their deadline while it is unavailable, at each address in turn. */
public final class MasterClient implements AutoCloseable {
    private static final Metadata.Key<String> CODE = Metadata.Key.of("shoal-code", Metadata.ASCII_STRING_MARSHALLER);
    private static final long FIRST_BACKOFF_MS = 20;
    private static final long MAX_BACKOFF_MS = 500;

    private final List<HostAndPort> addresses;
    private final List<ManagedChannel> channels;
    private final AtomicInteger current = new AtomicInteger();
    private final Duration timeout;

    public MasterClient(List<HostAndPort> addresses, EventLoopGroup threads, Duration timeout) {
        this.addresses = addresses;
        this.timeout = timeout;
        channels = addresses.stream().map(address -> open(address, threads)).toList();
    }

    public <Q, R> R call(MethodDescriptor<Q, R> method, Q request) {
        return call(method, request, timeout);
    }

    public <Q, R> R call(MethodDescriptor<Q, R> method, Q request, Duration patience) {
        return repeat(method, request, patience, 0);
    }

    /** {@code work} is how long the master may take over it, beyond the time allowed for reaching it. */
    public <Q, R> R callSlow(MethodDescriptor<Q, R> method, Q request, Duration work) {
        return repeat(method, request, timeout, work.toMillis());
    }

    public <Q, R> R callOnce(MethodDescriptor<Q, R> method, Q request, long timeoutMs) {
        int index = current.get();
        ManagedChannel channel = channels.get(index);
        if (channel.isShutdown()) throw new ShoalException(Code.CLOSED, "the client is closed");
        try {
            CallOptions options = CallOptions.DEFAULT.withDeadlineAfter(timeoutMs, TimeUnit.MILLISECONDS);
            return ClientCalls.blockingUnaryCall(channel, method, options, request);
        } catch (StatusRuntimeException failure) {
            throw explain(failure, index);
        }
    }

    @Override
    public void close() {
        channels.forEach(ManagedChannel::shutdownNow);
    }

    private <Q, R> R repeat(MethodDescriptor<Q, R> method, Q request, Duration patience, long workMs) {
        long started = Waiting.now();
        long deadline = started + patience.toMillis();
        for (long backoffMs = FIRST_BACKOFF_MS; ; backoffMs = Math.min(backoffMs * 2, MAX_BACKOFF_MS)) {
            try {
                // The last try gets long enough to fail for its real reason.
                return callOnce(method, request, Math.max(deadline - Waiting.now(), MAX_BACKOFF_MS) + workMs);
            } catch (ShoalException failure) {
                if (failure.code() != Code.UNAVAILABLE) throw failure;
                if (backoffMs == FIRST_BACKOFF_MS) deadline += Math.min(Waiting.now() - started, workMs);
                if (Waiting.now() >= deadline) {
                    String message = failure.getMessage() + " (tried for " + Waiting.seconds(patience) + ")";
                    throw new ShoalException(Code.UNAVAILABLE, message);
                }
            }
            Waiting.sleep(Math.min(backoffMs, deadline - Waiting.now()));
        }
    }

    private ShoalException explain(StatusRuntimeException failure, int index) {
        if (Thread.currentThread().isInterrupted()) return Waiting.interrupted(failure);
        Status status = failure.getStatus();
        String code =
                failure.getTrailers() == null ? null : failure.getTrailers().get(CODE);
        if (code != null) return new ShoalException(Code.named(code), status.getDescription());
        if (status.getCode() == Status.Code.UNIMPLEMENTED) {
            String what = addresses.get(index) + " is not a Shoal master, or is older than this client: ";
            return new ShoalException(Code.UNSUPPORTED, what + status.getDescription());
        }
        // Left alone, gRPC would wait up to two minutes before it dials again.
        channels.get(index).resetConnectBackoff();
        current.compareAndSet(index, (index + 1) % channels.size());
        String reason = status.getCause() == null
                ? status.getDescription()
                : status.getCause().getMessage();
        return new ShoalException(
                Code.UNAVAILABLE, "cannot reach the master at " + addresses.get(index) + ": " + reason);
    }

    private static ManagedChannel open(HostAndPort address, EventLoopGroup threads) {
        return NettyChannelBuilder.forAddress(address.getHost(), address.getPort())
                .usePlaintext()
                .eventLoopGroup(threads)
                .channelType(NioSocketChannel.class)
                // Data connections cannot use a proxy, so control calls do not either.
                .proxyDetector(target -> null)
                .disableRetry()
                .maxInboundMessageSize(Limits.MAX_MESSAGE_BYTES)
                .keepAliveTime(10, TimeUnit.SECONDS)
                .keepAliveTimeout(8, TimeUnit.SECONDS)
                .build();
    }
}
