package io.shoal.hadoop;

import io.shoal.client.Application;
import io.shoal.client.FallbackCause;
import io.shoal.client.FallbackPolicy;
import io.shoal.client.Origin;
import io.shoal.client.ShoalClient;
import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import io.shoal.client.Shuffle;
import io.shoal.client.ShuffleSource;
import io.shoal.client.Task;
import io.shoal.client.settings.Settings;
import io.shoal.client.wire.Limits;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Shoal's application for one job. Only the application master keeps it alive, and a restarted one joins it again. */
public final class JobApplication {
    private static final Logger LOG = LoggerFactory.getLogger(JobApplication.class);

    private final ShoalClient client;
    private final Application application;
    private final Task placing;
    private final ExecutorService calls = Executors.newSingleThreadExecutor(call -> {
        var thread = new Thread(call, "shoal-calls");
        thread.setDaemon(true);
        return thread;
    });

    /** The origin's id is the application's too. */
    public JobApplication(Settings settings, String name, Origin origin) {
        boolean waits = settings.get(FallbackPolicy.KEY) == FallbackPolicy.NEVER;
        placing = new Task() {
            @Override
            public boolean waitsForRoom() {
                return waits;
            }
        };
        client = new ShoalClient(settings);
        try {
            application =
                    client.joinApplication(origin.id(), name.isEmpty() ? origin.id() : Limits.fitName(name), origin);
        } catch (ShoalException failure) {
            client.close();
            throw failure;
        }
        String console = application.consoleUrl();
        LOG.info(
                "Joined Shoal at {} as {}{}",
                client.masterAddresses(),
                origin.id(),
                console.isEmpty() ? "" : ": " + console);
    }

    /** Finds the shuffle that an earlier application master made, or creates it. */
    public Shuffle shuffle(String name, int maps, int partitions, ShuffleSource source) {
        if (maps > Limits.MAX_MAPS || partitions > Limits.MAX_PARTITIONS)
            throw new ShoalException(
                    Code.LIMIT_EXCEEDED,
                    maps + " maps and " + partitions + " partitions are more than a shuffle may have");
        return application.namedShuffle(name, maps, partitions, placing, source);
    }

    public Ticket ticketFor(Shuffle shuffle) {
        return new Ticket(client.masterAddresses(), shuffle.handle());
    }

    /** With this, tasks create the shuffles themselves. */
    public Ticket ticket() {
        return new Ticket(client.masterAddresses(), application.handle());
    }

    public boolean reachesMaster() {
        return !application.leaseFailure().isPresent();
    }

    public void countFallback(FallbackCause cause) {
        application.countFallback(cause);
    }

    /** Makes a call that the job can do without, off the thread that handles its events. */
    public void inBackground(Runnable call) {
        calls.execute(() -> {
            try {
                call.run();
            } catch (ShoalException failure) {
                LOG.debug("A call to Shoal's master failed", failure);
            }
        });
    }

    /** Leaves the data for the next application master, unless the job is over. */
    public void leave(boolean jobIsOver) {
        calls.shutdownNow();
        try {
            if (jobIsOver && reachesMaster()) application.delete();
        } catch (ShoalException failure) {
            LOG.warn("Shoal's master will remove this job's data when it expires: {}", failure.getMessage());
        } finally {
            application.close();
            client.close();
        }
    }
}
