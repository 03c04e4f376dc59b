package io.shoal.client.session;

import io.shoal.client.net.RunningClock;
import io.shoal.protocol.Endpoint;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** Workers that have failed this client lately. A worker that restarts is given a fresh chance. */
public final class AvoidList {
    private record Failure(String incarnation, long at) {}

    private final Map<String, Failure> failures = new ConcurrentHashMap<>();
    private final long durationMs;

    AvoidList(long durationMs) {
        this.durationMs = durationMs;
    }

    public void add(Endpoint endpoint) {
        failures.values().removeIf(this::isOver);
        failures.put(endpoint.getWorker(), new Failure(runOf(endpoint), RunningClock.now()));
    }

    /** It has served this client since. */
    public void forgive(Endpoint endpoint) {
        failures.remove(endpoint.getWorker());
    }

    /** When it failed, or 0 if it is not avoided. */
    public long since(Endpoint endpoint) {
        Failure failure = failures.get(endpoint.getWorker());
        return failure == null || isOver(failure) || !failure.incarnation.equals(runOf(endpoint)) ? 0 : failure.at;
    }

    /** {@code known} are current endpoints, by which workers that have restarted are told. */
    Set<String> workers(List<Endpoint> known) {
        failures.values().removeIf(this::isOver);
        Set<String> workers = new HashSet<>(failures.keySet());
        for (Endpoint endpoint : known) if (since(endpoint) == 0) workers.remove(endpoint.getWorker());
        return workers;
    }

    private boolean isOver(Failure failure) {
        return RunningClock.now() - failure.at >= durationMs;
    }

    /** The same for all threads of a worker, which fail together. */
    private static String runOf(Endpoint endpoint) {
        return endpoint.getIncarnation().split("\\.", 2)[0];
    }
}
