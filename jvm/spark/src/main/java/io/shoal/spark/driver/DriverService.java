package io.shoal.spark.driver;

import com.google.common.util.concurrent.ThreadFactoryBuilder;
import io.shoal.client.ShoalClient;
import io.shoal.client.settings.Keys;
import io.shoal.client.settings.Settings;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.TimeUnit;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkEnv;
import org.apache.spark.rpc.RpcEnv;

/** Assembles the driver's side. */
public final class DriverService {
    private static final int MAX_CALLS = 8;
    private static final long UPKEEP_MS = 250;

    private final DriverApplication application;
    private final ExecutorService calls;
    private final ScheduledExecutorService timer;
    private final DriverShuffles shuffles;
    private final GcTrigger gc;
    private boolean started;

    public DriverService(ShoalClient client, Settings settings, SparkConf conf) {
        application = new DriverApplication(client, conf.get("spark.app.name", ""));
        ThreadFactory threads = new ThreadFactoryBuilder()
                .setNameFormat("shoal-driver-%d")
                .setDaemon(true)
                .build();
        calls = Executors.newFixedThreadPool(Math.min(settings.get(Keys.RPC_PARALLELISM), MAX_CALLS), threads);
        timer = Executors.newSingleThreadScheduledExecutor(threads);
        gc = new GcTrigger(System::gc, System::currentTimeMillis);
        shuffles = new DriverShuffles(application, calls, settings.get(Keys.REMOVE_DELAY), gc);
    }

    /** Spark's environment is not ready while it makes the manager, so this waits for the first shuffle. */
    public synchronized void start() {
        if (started) return;
        started = true;
        RpcEnv rpcEnv = SparkEnv.get().rpcEnv();
        rpcEnv.setupEndpoint(DriverRequest.ENDPOINT, new DriverEndpoint(rpcEnv, shuffles));
        timer.scheduleWithFixedDelay(() -> gc.observe(shuffles.upkeep()), UPKEEP_MS, UPKEEP_MS, TimeUnit.MILLISECONDS);
    }

    public void release(int shuffleId) {
        shuffles.release(shuffleId);
    }

    public void stop() {
        timer.shutdownNow();
        calls.shutdownNow();
        application.delete();
    }
}
