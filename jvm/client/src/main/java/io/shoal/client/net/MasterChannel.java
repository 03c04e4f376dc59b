package io.shoal.client.net;

import static com.google.common.collect.ImmutableList.toImmutableList;

import com.google.common.collect.ImmutableList;
import com.google.common.net.HostAndPort;
import com.google.common.util.concurrent.Futures;
import com.google.common.util.concurrent.MoreExecutors;
import io.grpc.CallOptions;
import io.grpc.Channel;
import io.grpc.ClientInterceptors;
import io.grpc.ConnectivityState;
import io.grpc.ManagedChannel;
import io.grpc.Metadata;
import io.grpc.MethodDescriptor;
import io.grpc.Status;
import io.grpc.netty.NettyChannelBuilder;
import io.grpc.stub.ClientCalls;
import io.grpc.stub.MetadataUtils;
import io.netty.channel.socket.nio.NioSocketChannel;
import io.netty.handler.ssl.NotSslRecordException;
import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import io.shoal.client.wire.Limits;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicReference;

/**
 * Single calls to one master, over one connection. It never connects again: its successor looks the name up anew, and
 * uses the TLS files as they are then. gRPC is given no deadline, since its timers count this process's own pauses.
 */
final class MasterChannel {
    private static final Metadata.Key<String> CODE = trailer("shoal-code");
    private static final Metadata.Key<String> MASTERS = trailer("shoal-masters");
    private static final Metadata.Key<String> LEADER = trailer("shoal-leader");
    private static final Metadata.Key<String> AUTHORIZATION = trailer("authorization");
    private static final String SILENT = "it does not answer";

    /** A reply or a failure, and what a master of a group says with it. It names a leader only if it does not lead. */
    record Outcome<R>(
            R reply, ShoalException failure, boolean answered, List<HostAndPort> masters, List<HostAndPort> leader) {}

    /** How long a call waits: in all, and for a connection. {@code check} may end the wait by throwing. */
    record CallLimits(long timeoutMs, long connectMs, Runnable check) {}

    private final HostAndPort address;
    private final int turn;
    private final CompletableFuture<ManagedChannel> opening;
    private final MasterPings pings = new MasterPings();
    private volatile boolean used;
    /** The calls that its closing ends get this reason too. */
    private volatile String problem = SILENT;

    /** Of a name's several addresses, {@code turn} picks one, so that successors try each. */
    MasterChannel(HostAndPort address, int turn, Network network) {
        this.address = address;
        this.turn = turn;
        opening = network.resolver()
                .resolve(address.getHost())
                .thenApply(all -> open(all.get(Math.floorMod(turn, all.size())), network));
    }

    int turn() {
        return turn;
    }

    /** Its connection could not be made, has ended, or is silent. */
    boolean isSpent() {
        if (opening.isCompletedExceptionally() || pings.isSilent()) return true;
        ConnectivityState state = state();
        return state == ConnectivityState.TRANSIENT_FAILURE || used && state != ConnectivityState.READY;
    }

    <Q, R> Outcome<R> call(MethodDescriptor<Q, R> method, Q request, String credential, CallLimits patience) {
        long started = RunningClock.now();
        var outcome = new CompletableFuture<Outcome<R>>();
        opening.whenComplete((channel, failure) -> {
                    if (failure != null)
                        outcome.complete(unreached(failure.getCause().getMessage()));
                    else if (!outcome.isDone()) start(channel, method, request, credential, outcome);
                })
                .exceptionally(failure -> {
                    outcome.completeExceptionally(failure);
                    return null;
                });
        Runnable check = () -> {
            patience.check().run();
            String reason = reasonToGiveUp(RunningClock.now() - started, patience);
            if (reason != null) outcome.complete(unreached(reason));
        };
        try {
            return Waiting.join(outcome, check);
        } finally {
            outcome.cancel(false);
        }
    }

    void close() {
        opening.thenAccept(ManagedChannel::shutdownNow);
    }

    private ManagedChannel open(InetAddress host, Network network) {
        var builder = NettyChannelBuilder.forAddress(new InetSocketAddress(host, address.getPort()));
        if (network.tls().isPresent()) builder.sslContext(network.tls().get().forGrpc());
        else builder.usePlaintext();
        HostAndPort authority = network.tls().map(tls -> tls.authority(address)).orElse(address);
        return builder.overrideAuthority(authority.toString())
                .eventLoopGroup(network.threads())
                .channelType(NioSocketChannel.class)
                .disableRetry()
                .maxInboundMessageSize(Limits.MAX_MESSAGE_BYTES)
                .build();
    }

    /** The call is cancelled if the outcome is settled without it. */
    private <Q, R> void start(
            Channel channel,
            MethodDescriptor<Q, R> method,
            Q request,
            String credential,
            CompletableFuture<Outcome<R>> outcome) {
        var headers = new Metadata();
        if (!credential.isEmpty()) headers.put(AUTHORIZATION, "Bearer " + credential);
        var trailers = new AtomicReference<Metadata>();
        Channel capturing = ClientInterceptors.intercept(
                channel,
                MetadataUtils.newAttachHeadersInterceptor(headers),
                MetadataUtils.newCaptureMetadataInterceptor(new AtomicReference<>(), trailers));
        var reply = ClientCalls.futureUnaryCall(capturing.newCall(method, CallOptions.DEFAULT), request);
        outcome.whenComplete((settled, failure) -> reply.cancel(true));
        reply.addListener(
                () -> {
                    try {
                        if (!reply.isCancelled()) outcome.complete(outcomeOf(reply, trailers.get()));
                    } catch (RuntimeException failure) {
                        outcome.completeExceptionally(failure);
                    }
                },
                MoreExecutors.directExecutor());
    }

    /** Gives null while the call may yet be answered. */
    private String reasonToGiveUp(long waitedMs, CallLimits patience) {
        if (!opening.isDone()) {
            boolean late = waitedMs >= Math.min(patience.timeoutMs(), patience.connectMs());
            return late ? "the look-up of its name has not ended" : null;
        }
        if (opening.isCompletedExceptionally()) return null;
        pings.waitedOn(opening.join(), waitedMs);
        boolean connected = state() == ConnectivityState.READY;
        if (pings.isSilent() || !connected && waitedMs >= patience.connectMs()) return SILENT;
        return waitedMs < patience.timeoutMs()
                ? null
                : "no reply within " + Waiting.seconds(Duration.ofMillis(waitedMs));
    }

    private ConnectivityState state() {
        boolean open = opening.isDone() && !opening.isCompletedExceptionally();
        return open ? opening.join().getState(false) : ConnectivityState.CONNECTING;
    }

    private <R> Outcome<R> outcomeOf(Future<R> call, Metadata trailers) {
        Metadata said = trailers == null ? new Metadata() : trailers;
        R reply = null;
        ShoalException failure = null;
        try {
            reply = Futures.getDone(call);
        } catch (ExecutionException failed) {
            failure = explain(Status.fromThrowable(failed), said.get(CODE));
        }
        boolean answered = failure == null || said.containsKey(CODE);
        used = true;
        return new Outcome<>(reply, failure, answered, addresses(said.get(MASTERS)), addresses(said.get(LEADER)));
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
        Throwable cause = status.getCause();
        if (cause instanceof NotSslRecordException) problem = "it does not use TLS, and this client does";
        else if (!opening.join().isShutdown()) problem = cause == null ? status.getDescription() : cause.getMessage();
        return cannotReach(problem, cause);
    }

    private <R> Outcome<R> unreached(String reason) {
        return new Outcome<>(null, cannotReach(reason, null), false, ImmutableList.of(), ImmutableList.of());
    }

    private ShoalException cannotReach(String reason, Throwable cause) {
        return new ShoalException(Code.UNAVAILABLE, "cannot reach the master at " + address + ": " + reason, cause);
    }

    private static List<HostAndPort> addresses(String list) {
        return list == null
                ? ImmutableList.of()
                : Arrays.stream(list.split(",")).map(HostAndPort::fromString).collect(toImmutableList());
    }

    private static Metadata.Key<String> trailer(String name) {
        return Metadata.Key.of(name, Metadata.ASCII_STRING_MARSHALLER);
    }
}
