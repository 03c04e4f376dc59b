package io.shoal.client.net;

import com.google.common.collect.ImmutableList;
import com.google.common.net.HostAndPort;
import com.google.protobuf.MessageLite;
import com.google.protobuf.Parser;
import io.netty.bootstrap.Bootstrap;
import io.netty.buffer.ByteBuf;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInitializer;
import io.netty.channel.EventLoop;
import io.netty.channel.SimpleChannelInboundHandler;
import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import io.shoal.client.wire.BundleWriter;
import io.shoal.client.wire.Frame;
import io.shoal.client.wire.FrameReader;
import io.shoal.client.wire.Limits;
import io.shoal.client.wire.MessageChecksum;
import io.shoal.protocol.Authenticate;
import io.shoal.protocol.Authenticated;
import io.shoal.protocol.Empty;
import io.shoal.protocol.Failure;
import io.shoal.protocol.Hello;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Supplier;

/** The calling end of a data connection, for any thread. Requests are pipelined, and each is settled exactly once. */
public final class DataConnection {
    private static final Duration TICK = Duration.ofSeconds(1);
    /** Silence is counted in ticks, not time, so that a pause of this process is not blamed on the peer. */
    private static final int SILENT_TICKS = 6;
    /** A worker may drop a connection whose other end stands still for a second. */
    private static final long EXCUSING_PAUSE_MS = 500;

    private static final int MAX_UNSENT_BYTES = 4 * Limits.MIB;

    private static final class Pending {
        final CompletableFuture<Frame> reply = new CompletableFuture<>();
        final Duration timeout;
        int ticks;

        Pending(Duration timeout) {
            this.timeout = timeout;
        }
    }

    private final HostAndPort address;
    private final HostResolver resolver;
    private final EventLoop loop;
    private final Channel channel;
    private final Map<Integer, Pending> pending = new ConcurrentHashMap<>();
    private final AtomicInteger lastId = new AtomicInteger();
    private final AtomicLong unsentBytes = new AtomicLong();
    private final AtomicReference<ShoalException> failure = new AtomicReference<>();
    private final Supplier<String> pass;
    private final long pausedBefore = RunningClock.paused();
    private volatile String shownPass = "";
    private volatile boolean takesBundles;
    // These belong to the event loop.
    private final FrameReader frames;
    private boolean dialled;
    private boolean heard;
    private int silentTicks;

    DataConnection(
            Bootstrap template, Network network, HostAndPort address, SpareArrays spares, Supplier<String> pass) {
        this.pass = pass;
        this.address = address;
        resolver = network.resolver();
        loop = network.threads().next();
        frames = new FrameReader(spares::take, this::receive);
        var handlers = new ChannelInitializer<>() {
            @Override
            protected void initChannel(Channel opened) {
                network.tls().ifPresent(tls -> opened.pipeline().addLast(tls.handler(opened.alloc(), address)));
                opened.pipeline().addLast(new Receiver());
            }
        };
        ChannelFuture registering = template.clone(loop).handler(handlers).register();
        channel = registering.channel();
        registering.addListener(registered -> {
            if (registered.isSuccess()) resolver.resolve(address.getHost()).whenCompleteAsync(this::dial, loop);
            else fail(broken(registered.cause()));
        });
        var hello = Hello.newBuilder().setVersion(Frame.VERSION).addFeatures(MessageChecksum.FEATURE);
        send(Frame.HELLO, 0, hello.build(), ImmutableList.of());
        Future<?> ticker =
                loop.scheduleWithFixedDelay(this::tick, TICK.toMillis(), TICK.toMillis(), TimeUnit.MILLISECONDS);
        channel.closeFuture().addListener(closed -> ticker.cancel(false));
    }

    private void dial(List<InetAddress> hosts, Throwable unresolved) {
        if (unresolved != null) {
            fail(broken(unresolved));
            return;
        }
        dialled = true;
        channel.connect(new InetSocketAddress(hosts.get(0), address.getPort())).addListener(connected -> {
            if (connected.isSuccess()) channel.flush();
            else fail(broken(connected.cause()));
        });
    }

    boolean isOpen() {
        return failure.get() == null;
    }

    /** Frames wait outside the heap, so a writer holds back while many are waiting. */
    public boolean isCongested() {
        return unsentBytes.get() > MAX_UNSENT_BYTES;
    }

    /** This is false until the worker's hello has come. Whole batches do as well meanwhile. */
    public boolean takesBundles() {
        return takesBundles;
    }

    /** A number that no other recent request or cursor on this connection has. */
    public int nextId() {
        return lastId.updateAndGet(id -> id % Integer.MAX_VALUE + 1);
    }

    /** The batches are copied before this returns. A missed deadline closes the connection. */
    public <T> CompletableFuture<Reply<T>> request(
            int type, MessageLite message, List<byte[]> batches, Parser<T> parser, Duration timeout) {
        if (!pass.get().equals(shownPass)) showPass();
        return enqueue(type, message, batches, parser, timeout);
    }

    /** A connection in use shows each new pass, so that it outlasts a change of secret. Other requests wait their turn. */
    private synchronized void showPass() {
        String current = pass.get();
        if (current.equals(shownPass)) return;
        var message = Authenticate.newBuilder().setPass(current).build();
        enqueue(Frame.AUTHENTICATE, message, ImmutableList.of(), Authenticated.parser(), Duration.ofHours(1))
                .whenComplete((reply, refusal) -> {
                    if (refusal != null) fail(broken(refusal.getCause()));
                });
        shownPass = current;
    }

    private <T> CompletableFuture<Reply<T>> enqueue(
            int type, MessageLite message, List<byte[]> batches, Parser<T> parser, Duration timeout) {
        int id = nextId();
        var request = new Pending(timeout);
        pending.put(id, request);
        if (isOpen()) send(type, id, message, batches);
        else rejectPending();
        return request.reply.thenApply(frame -> Reply.of(frame, parser));
    }

    /** A request whose outcome does not matter. */
    public void tell(int type, MessageLite message) {
        request(type, message, ImmutableList.of(), Empty.parser(), Duration.ofHours(1));
    }

    private void send(int type, int id, MessageLite message, List<byte[]> batches) {
        ByteBuf frame = Frame.encode(channel.alloc(), type, id, message.toByteArray(), batches);
        int sizeBytes = frame.readableBytes();
        unsentBytes.addAndGet(sizeBytes);
        loop.execute(() -> {
            // A write fails only on a connection that has failed, which is reported with its real cause.
            channel.write(frame).addListener(written -> unsentBytes.addAndGet(-sizeBytes));
            // Until it is connected, a flush would fail what is waiting.
            if (channel.isActive()) channel.flush();
        });
    }

    private void receive(Frame frame) {
        if (frame.type() == Frame.HELLO) {
            Hello hello = Reply.of(frame, Hello.parser()).message();
            takesBundles = hello.getFeaturesList().contains(BundleWriter.FEATURE);
            int version = hello.getVersion();
            if (version == Frame.VERSION) return;
            fail(new ShoalException(Code.UNSUPPORTED, "worker " + address + " speaks protocol version " + version));
        } else if (frame.type() == Frame.REPLY) {
            Pending request = pending.remove(frame.id());
            if (request != null) request.reply.complete(frame);
        } else {
            Failure refusal = Reply.of(frame, Failure.parser()).message();
            var error = new ShoalException(
                    Code.named(refusal.getCode()), "worker " + address + ": " + refusal.getMessage());
            Pending request = pending.remove(frame.id());
            if (request != null) request.reply.completeExceptionally(error);
            else if (frame.id() == 0) fail(error.code() == Code.UNSUPPORTED ? error : broken(error));
        }
    }

    private void tick() {
        // A slow look-up of its name is not the worker's silence.
        silentTicks = heard || !dialled || pending.isEmpty() ? 0 : silentTicks + 1;
        heard = false;
        // If a frame's length was damaged, the replies to pings would pass for the rest of it.
        if (silentTicks == 1 && !frames.isWithinFrame()) tell(Frame.PING, Empty.getDefaultInstance());
        if (silentTicks >= SILENT_TICKS) {
            fail(new ConnectionException(
                    address, "silent for " + Waiting.seconds(TICK.multipliedBy(SILENT_TICKS)), true));
        }
        for (Pending request : pending.values()) {
            if (TICK.multipliedBy(request.ticks++).compareTo(request.timeout) < 0) continue;
            fail(new ConnectionException(address, "no reply within " + Waiting.seconds(request.timeout), true));
        }
    }

    private ConnectionException broken(Throwable cause) {
        return broken(cause.getMessage() == null ? cause.toString() : cause.getMessage(), cause);
    }

    private ConnectionException broken(String reason, Throwable cause) {
        return new ConnectionException(
                address, reason, false, RunningClock.paused() - pausedBefore > EXCUSING_PAUSE_MS, cause);
    }

    void fail(ShoalException error) {
        if (isOpen()) resolver.suspect(address.getHost());
        if (failure.compareAndSet(null, error) && channel.isOpen()) channel.close();
        rejectPending();
    }

    private void rejectPending() {
        for (Integer id : pending.keySet()) {
            Pending request = pending.remove(id);
            if (request != null) request.reply.completeExceptionally(failure.get());
        }
    }

    private final class Receiver extends SimpleChannelInboundHandler<ByteBuf> {
        Receiver() {
            super(ByteBuf.class);
        }

        @Override
        protected void channelRead0(ChannelHandlerContext context, ByteBuf input) {
            heard = true;
            if (isOpen()) frames.read(input);
        }

        @Override
        public void channelInactive(ChannelHandlerContext context) {
            fail(broken("the connection was closed", null));
        }

        @Override
        public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
            fail(broken(cause));
        }
    }
}
