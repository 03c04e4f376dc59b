package io.shoal.client;

import io.shoal.client.ShoalException.Code;
import io.shoal.client.read.AttemptSets;
import io.shoal.client.read.Losses;
import io.shoal.client.read.RecordReader;
import io.shoal.client.read.Replacements;
import io.shoal.client.read.Winners;
import io.shoal.client.session.Session;
import io.shoal.client.session.ShuffleView;
import io.shoal.client.wire.Limits;
import io.shoal.client.write.AttemptWriter;
import io.shoal.client.write.Discards;
import io.shoal.protocol.MasterGrpc;
import io.shoal.protocol.OpenShuffleReply;
import io.shoal.protocol.ProgressReport;
import io.shoal.protocol.ShuffleRequest;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/**
 * One shuffle, for all threads of a process. It holds nothing that needs closing.
 *
 * <p>Either an engine judges which attempts win, or the master does, through {@link Writer#commit}.
 */
public final class Shuffle {
    static final String BEFORE_CREDENTIAL = "#";

    private final ShuffleView view;
    private final AttemptSets attemptSets = new AttemptSets();
    private final Replacements replacements;
    private final Set<AttemptId> begun = ConcurrentHashMap.newKeySet();

    Shuffle(Session session, OpenShuffleReply opened) {
        view = new ShuffleView(session, opened);
        replacements = new Replacements(view);
    }

    /** Other processes open the shuffle by this. With a secret it has the application's credential, so keep it as a password. */
    public String handle() {
        return handleOf(id(), view.session());
    }

    static String handleOf(String id, Session session) {
        String credential = session.credential();
        return credential.isEmpty() ? id : id + BEFORE_CREDENTIAL + credential;
    }

    public String id() {
        return view.id();
    }

    /** The writer buffers at most {@code memoryBytes}, and only what the task grants beyond its first 2 MiB. */
    public Writer writer(int map, AttemptId attempt, long memoryBytes, Task task) {
        Limits.check("map", map, 0, view.maps() - 1);
        Limits.check("memoryBytes", memoryBytes, 0, Long.MAX_VALUE);
        Limits.required("task", task);
        // Workers would take the second run's batches for the first one's, sent again, and drop them.
        if (!begun.add(Limits.required("attempt", attempt))) {
            throw new ShoalException(
                    Code.INVALID_ARGUMENT, "attempt " + attempt + " has had a writer: each run needs a new id");
        }
        return new AttemptWriter(view, map, attempt, memoryBytes, task);
    }

    /** Reads what these finished attempts wrote to the partitions from {@code from} up to, but not with, {@code to}. */
    public Reader reader(List<AttemptId> attempts, int from, int to, Task task) {
        return new RecordReader(view, replacements, attemptSets.of(attempts), from, to, Limits.required("task", task));
    }

    /** Waits for every map to have committed, and gives the master's winners by map. */
    public List<AttemptId> awaitWinners() {
        return Winners.await(view);
    }

    /**
     * Has the workers read the shuffle back, and gives those of these attempts that are lost. It waits for a worker that
     * is neither reachable nor lost, if only that one may hold some output. If that stays unclear, it gives none.
     */
    public List<AttemptId> findLost(List<AttemptId> attempts, Task task) {
        return Losses.find(view, attemptSets.of(attempts), Limits.required("task", task));
    }

    /** Advice from an engine that judges. When all maps have finished, the master frees the shuffle's slots. */
    public void reportProgress(int finishedMaps) {
        Limits.check("finishedMaps", finishedMaps, 0, view.maps());
        var report = ProgressReport.newBuilder().setShuffle(id()).setFinishedMaps(finishedMaps);
        view.session().master().call(MasterGrpc.getReportProgressMethod(), report.build());
    }

    /**
     * Asks the workers to free what these attempts wrote, for an engine that will never read them. It does not wait for
     * an answer: what a worker keeps goes with the shuffle.
     */
    public void discard(List<AttemptId> attempts) {
        Discards.send(view, Limits.required("attempts", attempts));
    }

    public void delete() {
        var request = ShuffleRequest.newBuilder().setShuffle(id()).build();
        view.session().master().call(MasterGrpc.getDeleteShuffleMethod(), request);
    }
}
