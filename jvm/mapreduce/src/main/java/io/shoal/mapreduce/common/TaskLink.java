package io.shoal.mapreduce.common;

import io.shoal.client.AttemptId;
import io.shoal.client.Envelope;
import io.shoal.client.FallbackPolicy;
import io.shoal.client.ShoalClient;
import io.shoal.client.ShoalException;
import io.shoal.client.Shuffle;
import io.shoal.client.Task;
import io.shoal.client.settings.Settings;
import io.shoal.hadoop.HadoopSettings;
import io.shoal.hadoop.Ticket;
import java.io.IOException;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import org.apache.hadoop.mapred.Counters;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.Reporter;
import org.apache.hadoop.mapreduce.TaskAttemptID;

/** One task's connection to the job's shuffle. It is made in the background, while the task begins its work. */
public final class TaskLink implements Task, AutoCloseable {
    public static final String SHUFFLE_NAME = "map output";

    private final Settings settings;
    private final Reporter reporter;
    private final Counters.Counter bytes;
    private final Optional<Envelope> envelope;
    private final CompletableFuture<ShoalClient> client;
    private final CompletableFuture<Shuffle> shuffle;

    /** {@code bytes} counts what is pushed or fetched. */
    public TaskLink(JobConf conf, Reporter reporter, Counters.Counter bytes) throws IOException {
        this.reporter = reporter;
        this.bytes = bytes;
        Ticket ticket = Ticket.in(conf.getCredentials(), SHUFFLE_NAME)
                .orElseThrow(() -> new IOException("the task's credentials lack Shoal's ticket"));
        settings = HadoopSettings.forTask(conf, ticket.masters());
        envelope = SpillEncryption.of(conf);
        client = CompletableFuture.supplyAsync(() -> new ShoalClient(settings));
        shuffle = client.thenApplyAsync(made -> made.openShuffle(ticket.handle(), this));
    }

    /** Hadoop numbers the attempts of each application master from a new thousand, so no id comes twice. */
    public static AttemptId idOf(TaskAttemptID attempt) {
        return new AttemptId(attempt.getTaskID().getId(), attempt.getId());
    }

    public Settings settings() {
        return settings;
    }

    public Shuffle shuffle() {
        try {
            return shuffle.join();
        } catch (CompletionException wrapped) {
            throw wrapped.getCause() instanceof ShoalException failure ? failure : wrapped;
        }
    }

    @Override
    public void moved(int size, boolean first) {
        bytes.increment(size);
    }

    /** Each of the client's waits has a deadline of its own, so Hadoop need not time the task out. */
    @Override
    public void checkCancelled() {
        reporter.progress();
    }

    @Override
    public boolean waitsForRoom() {
        return settings.get(FallbackPolicy.KEY) == FallbackPolicy.NEVER;
    }

    @Override
    public boolean choosesWinners() {
        return true;
    }

    @Override
    public Optional<Envelope> envelope() {
        return envelope;
    }

    @Override
    public void close() {
        client.thenAccept(ShoalClient::close);
    }
}
