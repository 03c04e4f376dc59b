package io.shoal.client.net;

import static com.google.common.collect.ImmutableList.toImmutableList;

import com.google.common.net.HostAndPort;
import java.util.Comparator;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;

/** The masters that a client knows, and the one to try now. There is no I/O here. */
final class MasterList {
    private static final int MAX_LEARNED = 16;

    private final List<HostAndPort> configured;
    /** The most lately named last. */
    private final Set<HostAndPort> learned = new LinkedHashSet<>();

    private HostAndPort current;

    MasterList(List<HostAndPort> configured) {
        this.configured = configured;
        current = configured.get(0);
    }

    synchronized HostAndPort current() {
        return current;
    }

    synchronized List<HostAndPort> all() {
        Stream<HostAndPort> sorted = learned.stream().sorted(Comparator.comparing(HostAndPort::toString));
        return Stream.concat(configured.stream(), sorted).collect(toImmutableList());
    }

    synchronized void learn(List<HostAndPort> masters) {
        for (HostAndPort master : masters) {
            learned.remove(master);
            if (!configured.contains(master)) learned.add(master);
        }
        while (learned.size() > MAX_LEARNED) learned.remove(learned.iterator().next());
    }

    /** Many calls may report one failure, and only the first moves on. */
    synchronized void failed(HostAndPort master, Optional<HostAndPort> leader) {
        if (!master.equals(current)) return;
        List<HostAndPort> all = all();
        current = leader.orElse(all.get((all.indexOf(master) + 1) % all.size()));
    }
}
