package io.shoal.tez.common;

import io.shoal.client.FallbackPolicy;
import io.shoal.client.SharedApplication;
import io.shoal.client.ShoalClient;
import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import io.shoal.client.Shuffle;
import io.shoal.client.Task;
import io.shoal.client.settings.Settings;
import io.shoal.hadoop.HadoopSettings;
import io.shoal.hadoop.Ticket;
import java.io.IOException;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.tez.common.TezRuntimeFrameworkConfigs;
import org.apache.tez.common.TezUtils;
import org.apache.tez.runtime.api.TaskContext;

/** One output's or input's connection to its DAG's application in Shoal, made when it is first needed. */
public final class EdgeLink implements Task, AutoCloseable {
    private final TaskContext context;
    private final String bytesCounter;
    private final Configuration conf;
    private final Optional<Ticket> ticket;
    private final Map<String, Shuffle> opened = new HashMap<>();
    private Settings settings;
    private ShoalClient client;
    private SharedApplication application;

    /** Must be made on a thread of the task's user. */
    public EdgeLink(TaskContext context, String bytesCounter) throws IOException {
        this.context = context;
        this.bytesCounter = bytesCounter;
        conf = TezUtils.createConfFromBaseConfAndPayload(context);
        conf.setStrings(TezRuntimeFrameworkConfigs.LOCAL_DIRS, context.getWorkDirs());
        ticket = Ticket.in(
                UserGroupInformation.getCurrentUser().getCredentials(), ticketName(context.getDagIdentifier()));
        ticket.ifPresent(found -> settings = HadoopSettings.forTask(conf, found.masters()));
    }

    public static String ticketName(int dag) {
        return "dag " + dag;
    }

    public Configuration conf() {
        return conf;
    }

    /** It is false if the DAG fell back at its start. */
    public boolean isOnShoal() {
        return ticket.isPresent();
    }

    public Settings settings() {
        return settings;
    }

    public boolean mayFallBack() {
        return !isOnShoal() || settings.get(FallbackPolicy.KEY) == FallbackPolicy.AUTO;
    }

    public SharedApplication application() {
        if (!isOnShoal()) throw new ShoalException(Code.UNAVAILABLE, "this application master has not reached it");
        if (client == null) client = new ShoalClient(settings);
        if (application == null)
            application = client.openApplication(ticket.get().handle(), this);
        return application;
    }

    public Shuffle shuffle(String id) {
        String handle = application().handleOf(id);
        return opened.computeIfAbsent(id, absent -> client.openShuffle(handle, this));
    }

    @Override
    public void moved(int bytes, boolean first) {
        ShoalCounters.add(context.getCounters(), bytesCounter, bytes);
    }

    /** Each of the client's waits has a deadline of its own, so Tez need not time the task out. */
    @Override
    public void checkCancelled() {
        if (Thread.currentThread().isInterrupted()) throw new ShoalException(Code.ABORTED, "the task is being stopped");
        context.notifyProgress();
    }

    @Override
    public boolean waitsForRoom() {
        return !mayFallBack();
    }

    @Override
    public boolean choosesWinners() {
        return true;
    }

    @Override
    public void close() {
        if (client != null) client.close();
    }
}
