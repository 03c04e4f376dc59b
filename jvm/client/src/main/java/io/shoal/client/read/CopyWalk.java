package io.shoal.client.read;

import static com.google.common.collect.ImmutableList.toImmutableList;

import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import io.shoal.client.net.ConnectionException;
import io.shoal.client.net.DataConnection;
import io.shoal.client.net.LastProblem;
import io.shoal.client.session.AvoidList;
import io.shoal.client.session.ShuffleView;
import io.shoal.protocol.CopyKey;
import io.shoal.protocol.Endpoint;
import io.shoal.protocol.Location;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.EnumSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * Offers the copies of one range, in epoch order, again and again, until its user has all that it needs. When a pass
 * adds nothing it looks wider, and in the end asks the master.
 */
final class CopyWalk {
    /** Failures that another copy may mend. */
    private static final Set<Code> LOCAL =
            EnumSet.of(Code.UNAVAILABLE, Code.TIMEOUT, Code.NOT_FOUND, Code.CONFLICT, Code.CLOSED, Code.INTERNAL);

    record Source(CopyKey key, Endpoint endpoint, DataConnection connection) {}

    private record Candidate(int epoch, Endpoint endpoint, long avoidedSince) {}

    private enum Pass {
        /** For each location, the first copy that answers, of those that are not avoided. */
        FIRST,
        /** Every copy that is not avoided. */
        ALL,
        /** Every copy, until one adds something. The worker that failed last is the likeliest to cost a timeout. */
        LAST_RESORT
    }

    private final Reading reading;
    private final ShuffleView view;
    private final AvoidList avoided;
    private final int range;
    private final List<Candidate> candidates = new ArrayList<>();
    private final LastProblem problem = new LastProblem("its copies lack part of it");
    private Pass pass;
    private boolean passAdded;
    private Candidate current;
    private boolean advanced;
    private boolean failed;
    private Stall stall;

    CopyWalk(Reading reading, int range) {
        this.reading = reading;
        this.range = range;
        view = reading.view();
        avoided = view.session().avoided();
        begin(Pass.FIRST);
    }

    Source next() {
        reading.check().run();
        if (current != null) narrow();
        do {
            while (candidates.isEmpty()) begin(nextPass());
            current = candidates.remove(0);
        } while (pass != Pass.LAST_RESORT && avoided.since(current.endpoint) > 0);
        advanced = false;
        failed = false;
        return sourceOf(current);
    }

    /** Gives one copy of each epoch that has one worth trying: the {@code preferred} store, or else the nearest. */
    List<Source> oneOfEach(Map<Integer, String> preferred) {
        Map<Integer, Candidate> chosen = new LinkedHashMap<>();
        for (Candidate one : candidates) {
            if (one.avoidedSince > 0) continue;
            if (one.endpoint.getStore().equals(preferred.get(one.epoch))) chosen.put(one.epoch, one);
            else chosen.putIfAbsent(one.epoch, one);
        }
        return chosen.values().stream().map(this::sourceOf).collect(toImmutableList());
    }

    /** This source has added something. */
    void advanced(Source source) {
        avoided.forgive(source.endpoint);
        reading.attempts().knownTo(source.endpoint);
        advanced = true;
        passAdded = true;
        problem.answered();
    }

    /** This source has failed. Throws what no other copy would mend. */
    void failed(Source source, ShoalException error) {
        if (!LOCAL.contains(error.code())) throw error;
        failed = true;
        problem.failed(error);
        reading.attempts().resendTo(source.endpoint);
        // A connection that broke after serving may only have been idle for too long.
        if (error instanceof ConnectionException lost && (lost.silent() || !advanced && !lost.afterPause()))
            avoided.add(source.endpoint);
    }

    private Source sourceOf(Candidate one) {
        CopyKey key = CopyKey.newBuilder()
                .setShuffle(view.id())
                .setRange(range)
                .setEpoch(one.epoch)
                .setStore(one.endpoint.getStore())
                .build();
        return new Source(key, one.endpoint, view.session().connections().forFetch(one.endpoint, range));
    }

    /** Drops the candidates that the last source has made pointless. */
    private void narrow() {
        if (pass == Pass.FIRST && !failed) {
            candidates.removeIf(one -> one.epoch == current.epoch);
        } else if (pass == Pass.LAST_RESORT && advanced) {
            candidates.clear();
        } else if (pass == Pass.LAST_RESORT && avoided.since(current.endpoint) > current.avoidedSince) {
            candidates.removeIf(one -> one.endpoint.getWorker().equals(current.endpoint.getWorker()));
        }
    }

    private Pass nextPass() {
        if (passAdded) {
            stall = null;
            return Pass.FIRST;
        }
        if (pass == Pass.FIRST) return Pass.ALL;
        if (pass == Pass.LAST_RESORT) {
            stall.pause(problem.text(), problem.codeOr(Code.UNAVAILABLE));
            return Pass.FIRST;
        }
        long version = view.version();
        view.tryRefresh(reading.check());
        if (stall != null) return Pass.LAST_RESORT;
        stall = new Stall(reading, range);
        return view.version() == version ? Pass.LAST_RESORT : Pass.FIRST;
    }

    private void begin(Pass next) {
        pass = next;
        passAdded = false;
        for (Location location : view.locationsOf(range)) {
            for (Endpoint copy : CopyOrder.nearestFirst(
                    location.getCopiesList(), view.session().settings())) {
                candidates.add(new Candidate(location.getEpoch(), copy, avoided.since(copy)));
            }
        }
        if (pass == Pass.LAST_RESORT) candidates.sort(Comparator.comparingLong(Candidate::avoidedSince));
    }
}
