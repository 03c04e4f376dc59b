package io.shoal.client.net;

import com.google.common.net.HostAndPort;
import io.grpc.CallOptions;
import io.grpc.ClientInterceptors;
import io.grpc.ConnectivityState;
import io.grpc.ManagedChannel;
import io.grpc.Metadata;
import io.grpc.MethodDescriptor;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import io.grpc.netty.NettyChannelBuilder;
import io.grpc.stub.ClientCalls;
import io.grpc.stub.MetadataUtils;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.socket.nio.NioSocketChannel;
import io.netty.handler.ssl.NotSslRecordException;
import io.netty.handler.ssl.SslContext;
import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import io.shoal.client.wire.Limits;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicReference;

/** Single calls to one master. */
final class MasterChannel {
    private static final Metadata.Key<String> CODE = trailer("shoal-code");
    private static final Metadata.Key<String> MASTERS = trailer("shoal-masters");
    private static final Metadata.Key<String> LEADER = trailer("shoal-leader");
    private static final Metadata.Key<String> AUTHORIZATION = trailer("authorization");

    /** A reply or a failure, and what a master of a group says with it. It names a leader only if it does not lead. */
    record Outcome<R>(
            R reply, ShoalException failure, boolean answered, List<HostAndPort> masters, List<HostAndPort> leader) {}

    private final HostAndPort address;
    private final ManagedChannel channel;
    private final Optional<Tls> tls;
    private final Optional<SslContext> context;

    MasterChannel(HostAndPort address, EventLoopGroup threads, Optional<Tls> tls) {
        this.address = address;
        this.tls = tls;
        context = tls.map(Tls::forGrpc);
        var builder = NettyChannelBuilder.forAddress(address.getHost(), address.getPort());
        context.ifPresentOrElse(builder::sslContext, builder::usePlaintext);
        tls.ifPresent(one -> builder.overrideAuthority(one.authority(address).toString()));
        channel = builder.eventLoopGroup(threads)
                .channelType(NioSocketChannel.class)
                // Data connections cannot use a proxy, so control calls do not either.
                .proxyDetector(target -> null)
                .disableRetry()
                .maxInboundMessageSize(Limits.MAX_MESSAGE_BYTES)
                // The least that the library allows.
                .keepAliveTime(10, TimeUnit.SECONDS)
                .keepAliveTimeout(4, TimeUnit.SECONDS)
                .build();
    }

    /** It keeps the TLS files that it was made with, which only matters when it must connect again. */
    boolean isStale() {
        return !tls.map(Tls::forGrpc).equals(context) && channel.getState(false) != ConnectivityState.READY;
    }

    /** A frozen or cut-off master neither accepts nor refuses a connection, so that has a limit of its own. */
    <Q, R> Outcome<R> call(
            MethodDescriptor<Q, R> method, Q request, String credential, long timeoutMs, long connectMs) {
        var headers = new Metadata();
        if (!credential.isEmpty()) headers.put(AUTHORIZATION, "Bearer " + credential);
        var trailers = new AtomicReference<>(new Metadata());
        CallOptions options = CallOptions.DEFAULT.withDeadlineAfter(timeoutMs, TimeUnit.MILLISECONDS);
        var capturing = ClientInterceptors.intercept(
                channel,
                MetadataUtils.newAttachHeadersInterceptor(headers),
                MetadataUtils.newCaptureMetadataInterceptor(new AtomicReference<>(), trailers));
        try {
            awaitConnection(Math.min(connectMs, timeoutMs));
            return outcome(ClientCalls.blockingUnaryCall(capturing, method, options, request), null, trailers.get());
        } catch (StatusRuntimeException failure) {
            if (Thread.currentThread().isInterrupted()) throw Waiting.interrupted(failure);
            Metadata said = failure.getTrailers() == null ? new Metadata() : failure.getTrailers();
            return outcome(null, explain(failure.getStatus(), said.get(CODE)), said);
        }
    }

    void close() {
        channel.shutdownNow();
    }

    private void awaitConnection(long timeoutMs) {
        long deadline = Waiting.now() + timeoutMs;
        for (ConnectivityState state = channel.getState(true);
                state == ConnectivityState.IDLE || state == ConnectivityState.CONNECTING;
                state = channel.getState(true)) {
            var changed = new CountDownLatch(1);
            channel.notifyWhenStateChanged(state, changed::countDown);
            try {
                if (changed.await(deadline - Waiting.now(), TimeUnit.MILLISECONDS)) continue;
            } catch (InterruptedException interruption) {
                throw Waiting.interrupted(interruption);
            }
            throw Status.UNAVAILABLE.withDescription("it does not answer").asRuntimeException();
        }
    }

    private ShoalException explain(Status status, String code) {
        if (code != null) return new ShoalException(Code.named(code), status.getDescription());
        if (status.getCode() == Status.Code.UNIMPLEMENTED) {
            String what = address + " is not a Shoal master, or is older than this client: ";
            return new ShoalException(Code.UNSUPPORTED, what + status.getDescription());
        }
        if (status.getCode() == Status.Code.RESOURCE_EXHAUSTED) {
            return new ShoalException(Code.LIMIT_EXCEEDED, status.getDescription());
        }
        // Left alone, gRPC would wait up to two minutes before it dials again.
        channel.resetConnectBackoff();
        String reason = status.getCause() == null
                ? status.getDescription()
                : status.getCause().getMessage();
        if (status.getCause() instanceof NotSslRecordException) reason = "it does not use TLS, and this client does";
        return new ShoalException(Code.UNAVAILABLE, "cannot reach the master at " + address + ": " + reason);
    }

    private static <R> Outcome<R> outcome(R reply, ShoalException failure, Metadata trailers) {
        boolean answered = failure == null || trailers.containsKey(CODE);
        return new Outcome<>(
                reply, failure, answered, addresses(trailers.get(MASTERS)), addresses(trailers.get(LEADER)));
    }

    private static List<HostAndPort> addresses(String list) {
        return list == null
                ? List.of()
                : Arrays.stream(list.split(",")).map(HostAndPort::fromString).toList();
    }

    private static Metadata.Key<String> trailer(String name) {
        return Metadata.Key.of(name, Metadata.ASCII_STRING_MARSHALLER);
    }
}
