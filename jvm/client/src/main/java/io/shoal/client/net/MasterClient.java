package io.shoal.client.net;

import com.google.common.net.HostAndPort;
import io.grpc.MethodDescriptor;
import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import io.shoal.client.net.MasterChannel.CallLimits;
import io.shoal.client.net.MasterChannel.Outcome;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.atomic.AtomicReference;

/** Calls to the master. They follow pointers to the leader, and are repeated until their deadline while there is none. */
public final class MasterClient implements AutoCloseable {
    private static final long FIRST_BACKOFF_MS = 20;
    private static final long MAX_BACKOFF_MS = 500;
    /** What a connection may take, where there are other masters to try. */
    private static final long CONNECT_MS = 2000;
    /** A master's own refusal is worth repeating beside another's silence for this long. */
    private static final long REFUSAL_MS = 10_000;

    private record Refusal(HostAndPort master, String message, long at) {}

    private final MasterList masters;
    private final MasterChannels channels;
    private final Duration timeout;
    private final AtomicReference<Refusal> refusal;
    private final String credential;
    private final Runnable check;

    public MasterClient(List<HostAndPort> addresses, Network network, Duration timeout) {
        masters = new MasterList(addresses);
        channels = new MasterChannels(masters, network);
        this.timeout = timeout;
        refusal = new AtomicReference<>();
        credential = "";
        check = Waiting.NO_CHECK;
    }

    private MasterClient(MasterClient shared, String credential, Runnable check) {
        masters = shared.masters;
        channels = shared.channels;
        timeout = shared.timeout;
        refusal = shared.refusal;
        this.credential = credential;
        this.check = check;
    }

    /** Calls on the same connections, with a user's token or an application's credential. */
    public MasterClient as(String bearer) {
        return new MasterClient(this, bearer, check);
    }

    /** Calls that run this now and then while they wait, so that it can end them by throwing. */
    public MasterClient checking(Runnable cancellation) {
        return new MasterClient(this, credential, cancellation);
    }

    /** Those of the settings, and those that a master has named. */
    public List<HostAndPort> addresses() {
        return masters.all();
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
        long deadline = RunningClock.now() + timeoutMs;
        for (boolean redirected = false; ; redirected = true) {
            HostAndPort master = masters.current();
            long connectMs = masters.all().size() > 1 ? CONNECT_MS : timeoutMs;
            var patience = new CallLimits(deadline - RunningClock.now(), connectMs, check);
            Outcome<R> outcome = channels.to(master).call(method, request, credential, patience);
            masters.learn(outcome.masters());
            if (outcome.failure() == null) {
                refusal.set(null);
                return outcome.reply();
            }
            if (outcome.failure().code() != Code.UNAVAILABLE) throw outcome.failure();
            masters.failed(master, outcome.leader().stream().findFirst());
            if (outcome.answered())
                refusal.set(new Refusal(master, outcome.failure().getMessage(), RunningClock.now()));
            if (redirected || outcome.leader().isEmpty()) throw withRefusal(master, outcome.failure());
        }
    }

    @Override
    public void close() {
        channels.close();
    }

    private <Q, R> R repeat(MethodDescriptor<Q, R> method, Q request, Duration patience, long workMs) {
        long started = RunningClock.now();
        long deadline = started + patience.toMillis();
        Refusal handshake = null;
        for (long backoffMs = FIRST_BACKOFF_MS; ; backoffMs = Math.min(backoffMs * 2, MAX_BACKOFF_MS)) {
            try {
                // The last try gets long enough to fail for its real reason.
                return callOnce(method, request, Math.max(deadline - RunningClock.now(), MAX_BACKOFF_MS) + workMs);
            } catch (ShoalException failure) {
                if (failure.code() != Code.UNAVAILABLE) throw failure;
                if (Tls.isRefusal(failure))
                    handshake = new Refusal(masters.current(), failure.getMessage(), RunningClock.now());
                if (backoffMs == FIRST_BACKOFF_MS) deadline += Math.min(RunningClock.now() - started, workMs);
                if (RunningClock.now() >= deadline) {
                    String tried = " (tried for " + Waiting.seconds(patience) + ")";
                    if (handshake != null && RunningClock.now() - handshake.at <= REFUSAL_MS)
                        throw new ShoalException(Code.UNAUTHENTICATED, handshake.message + tried);
                    throw new ShoalException(Code.UNAVAILABLE, failure.getMessage() + tried);
                }
            }
            Waiting.sleep(Math.min(backoffMs, deadline - RunningClock.now()), check);
        }
    }

    /** The last master tried may be a dead one, while a live one has said what is wrong. */
    private ShoalException withRefusal(HostAndPort master, ShoalException failure) {
        Refusal last = refusal.get();
        if (last == null || last.master.equals(master) || RunningClock.now() - last.at > REFUSAL_MS) return failure;
        return new ShoalException(Code.UNAVAILABLE, last.message + "; " + failure.getMessage());
    }
}
