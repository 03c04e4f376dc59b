package io.shoal.client.net;

import com.google.common.cache.Cache;
import com.google.common.cache.CacheBuilder;
import com.google.common.collect.ImmutableList;
import com.google.common.net.InetAddresses;
import java.net.InetAddress;
import java.net.UnknownHostException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;

/**
 * Looks names up on threads of its own, because a look-up can be neither interrupted nor timed out.
 *
 * <p>The JVM remembers each answer for 30 s, and a library cannot change that. But it remembers by spelling, while DNS
 * and the hosts file ignore case. So a name whose address has failed is asked for in another mix of cases each second.
 */
public final class HostResolver {
    /** The spellings come round after 256 s, which bounds what the JVM holds. */
    private static final int VARIED_LETTERS = 8;

    private final Map<String, CompletableFuture<List<InetAddress>>> underWay = new ConcurrentHashMap<>();
    private final Cache<String, Boolean> suspects =
            CacheBuilder.newBuilder().expireAfterWrite(Duration.ofMinutes(5)).build();

    /** A connection to this host has failed, so its name may have moved. */
    void suspect(String host) {
        suspects.put(host, true);
    }

    /**
     * Gives addresses with no name attached, which gRPC would refuse for an underscore. The callers for one host share a
     * look-up, so a slow resolver holds at most one thread for each host.
     */
    CompletableFuture<List<InetAddress>> resolve(String host) {
        if (InetAddresses.isInetAddress(host) && !host.contains("%")) {
            return CompletableFuture.completedFuture(ImmutableList.of(InetAddresses.forString(host)));
        }
        return underWay.compute(host, (name, last) -> last == null || last.isDone() ? begin(name) : last);
    }

    private CompletableFuture<List<InetAddress>> begin(String host) {
        var answer = new CompletableFuture<List<InetAddress>>();
        Waiting.startThread("shoal-look-up", () -> {
            try {
                List<InetAddress> bare = new ArrayList<>();
                for (InetAddress named : lookUp(host)) bare.add(InetAddress.getByName(named.getHostAddress()));
                answer.complete(bare);
            } catch (UnknownHostException | RuntimeException | Error failure) {
                answer.completeExceptionally(failure);
            } finally {
                underWay.remove(host, answer);
            }
        });
        return answer;
    }

    private InetAddress[] lookUp(String host) throws UnknownHostException {
        if (suspects.getIfPresent(host) == null) return InetAddress.getAllByName(host);
        try {
            return InetAddress.getAllByName(respell(host, TimeUnit.NANOSECONDS.toSeconds(System.nanoTime())));
        } catch (UnknownHostException unknown) {
            // Some resolvers mind the case, such as the JVM's own for jdk.net.hosts.file.
            return InetAddress.getAllByName(host);
        }
    }

    /** Each bit of {@code variant} chooses the case of one letter. */
    private static String respell(String host, long variant) {
        char[] spelling = host.toCharArray();
        for (int at = 0, letters = 0; at < spelling.length && letters < VARIED_LETTERS; at++) {
            if (!Character.isLetter(spelling[at])) continue;
            boolean upper = (variant >>> letters++ & 1) == 1;
            spelling[at] = upper ? Character.toUpperCase(spelling[at]) : Character.toLowerCase(spelling[at]);
        }
        return new String(spelling);
    }
}
