package io.shoal.flink.jobmanager;

import io.shoal.client.Application;
import io.shoal.client.Origin;
import io.shoal.client.ShoalClient;
import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import io.shoal.client.Shuffle;
import io.shoal.client.ShuffleSource;
import io.shoal.client.Task;
import io.shoal.client.net.Waiting;
import io.shoal.flink.common.Connection;
import io.shoal.flink.common.FlinkTask;
import io.shoal.flink.common.Layout;
import java.util.Locale;
import java.util.UUID;
import java.util.function.Supplier;
import org.apache.flink.api.common.JobID;
import org.apache.flink.runtime.jobgraph.JobVertexID;
import org.apache.flink.runtime.util.EnvironmentInformation;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Shoal's application for one job. The JobManager keeps it alive, so it expires if no JobManager runs the job. */
final class JobApplication {
    private static final Logger LOG = LoggerFactory.getLogger(JobApplication.class);

    private final JobID job;
    private final Connection connection;
    private final Origin origin;
    /** Flink's own id will not do, since jobs of different clusters may have the same one. */
    private volatile String id = "flink-" + UUID.randomUUID();
    /** It is null until a join succeeds. */
    private Application joined;

    JobApplication(JobID job, Connection connection) {
        this.job = job;
        this.connection = connection;
        origin = new Origin(
                "Flink " + EnvironmentInformation.getVersion(), job.toString(), System.getProperty("user.name", ""));
    }

    String id() {
        return id;
    }

    /** Goes on with the application of an earlier JobManager. It must not have joined yet. */
    void resume(String earlier) {
        id = earlier;
    }

    Application join() {
        if (joined != null) return joined;
        ShoalClient client = connection.client();
        joined = client.joinApplication(id, "Flink job " + job, origin);
        String console = joined.consoleUrl();
        LOG.info(
                "The blocking partitions of job {} go to Shoal at {}{}",
                job,
                client.masterAddresses(),
                console.isEmpty() ? "" : ": " + console);
        return joined;
    }

    /** Throws unless the master answers. */
    void probe() {
        if (joined == null) join();
        else joined.setOrigin(origin);
    }

    /** An application that has expired is begun again. Flink reruns what it held, once a task misses that. */
    StoredShuffle createShuffle(StoredShuffle.Purpose purpose, JobVertexID producer) {
        Layout layout = purpose.layout();
        var source = new ShuffleSource(
                producer.toString(),
                layout.kind().name().toLowerCase(Locale.ROOT).replace('_', '-') + " result " + purpose.result());
        Task task = new FlinkTask(connection.settings().policy(), Waiting.NO_CHECK);
        Supplier<StoredShuffle> create =
                () -> stored(purpose, join().createShuffle(layout.maps(), layout.partitions(), task, source));
        try {
            return create.get();
        } catch (ShoalException failure) {
            if (failure.code() != Code.NOT_FOUND) throw failure;
            leave();
            return create.get();
        }
    }

    StoredShuffle openShuffle(Snapshot.SavedShuffle saved, Task task) {
        join();
        return stored(
                new StoredShuffle.Purpose(saved.result, saved.layout),
                connection.client().openShuffle(saved.id, task));
    }

    void delete() {
        if (joined != null) joined.delete();
    }

    /** Stops keeping it alive. */
    void leave() {
        if (joined != null) joined.close();
        joined = null;
    }

    private StoredShuffle stored(StoredShuffle.Purpose purpose, Shuffle shuffle) {
        return new StoredShuffle(job, purpose, shuffle, connection.client().masterAddresses());
    }
}
