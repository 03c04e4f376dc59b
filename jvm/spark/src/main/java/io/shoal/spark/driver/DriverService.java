package io.shoal.spark.driver;

import com.google.common.cache.Cache;
import com.google.common.cache.CacheBuilder;
import com.google.common.util.concurrent.ThreadFactoryBuilder;
import io.shoal.client.FallbackCause;
import io.shoal.client.FallbackPolicy;
import io.shoal.client.ShoalClient;
import io.shoal.client.ShoalException;
import io.shoal.client.settings.Keys;
import io.shoal.client.settings.Settings;
import io.shoal.spark.common.MapOutputs;
import io.shoal.spark.common.Shape;
import io.shoal.spark.common.SparkTask.StageAttempt;
import io.shoal.spark.fallback.Fallbacks;
import io.shoal.spark.fallback.ShuffleTracking;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.TimeUnit;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkContext;
import org.apache.spark.rpc.RpcEnv;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Assembles the driver's side, and does what tasks ask of it. */
public final class DriverService {
    private static final Logger LOG = LoggerFactory.getLogger(DriverService.class);
    private static final int MAX_CALLS = 8;
    private static final int REMEMBERED_STAGES = 1000;
    private static final long UPKEEP_MS = 250;

    private final FallbackPolicy policy;
    private final DriverApplication application;
    private final MasterAbsence absence;
    private final Fallbacks fallbacks = new Fallbacks();
    private final GcTrigger gc = new GcTrigger(System::gc, System::currentTimeMillis);
    private final ExecutorService calls;
    private final ScheduledExecutorService timer;
    private final DriverShuffles shuffles;
    private final Cache<StageAttempt, Integer> blamedInputs =
            CacheBuilder.newBuilder().maximumSize(REMEMBERED_STAGES).build();
    private volatile boolean started;

    public DriverService(ShoalClient client, Settings settings, SparkConf conf) {
        policy = settings.get(FallbackPolicy.KEY);
        application = new DriverApplication(client, conf);
        // With nothing to fall back to, every wait is worth its time.
        absence = new MasterAbsence(
                policy == FallbackPolicy.AUTO ? application::outage : Optional::empty, settings.get(Keys.RPC_TIMEOUT));
        join();
        ThreadFactory threads = new ThreadFactoryBuilder()
                .setNameFormat("shoal-driver-%d")
                .setDaemon(true)
                .build();
        calls = Executors.newFixedThreadPool(Math.min(settings.get(Keys.RPC_PARALLELISM), MAX_CALLS), threads);
        shuffles = new DriverShuffles(application, absence, fallbacks, calls, settings, gc);
        timer = Executors.newScheduledThreadPool(2, threads);
        repeat(this::upkeep);
        repeat(application::catchUp);
    }

    /** Gives whether the shuffle may go to Shoal. */
    public boolean register(int shuffleId, SparkContext context) {
        start(context);
        if (policy == FallbackPolicy.ALWAYS) fallbacks.addByPolicy(shuffleId);
        return policy != FallbackPolicy.ALWAYS;
    }

    /** Says that there are shuffles, and that no executor holds output of any. */
    public boolean allOutputIsInShoal() {
        return started && fallbacks.isEmpty() && policy != FallbackPolicy.ALWAYS;
    }

    public void release(int shuffleId) {
        shuffles.release(shuffleId);
        fallbacks.release(shuffleId);
    }

    public void stop() {
        timer.shutdownNow();
        calls.shutdownNow();
        application.delete(absence.check().isPresent());
    }

    /** Shoal's shuffle is created if need be. {@code gone} is the handle of one that the master denies. */
    CompletableFuture<String[]> locate(Shape shape, boolean toWrite, String gone) {
        if (toWrite && fallbacks.contains(shape.shuffleId()))
            return CompletableFuture.completedFuture(Whereabouts.FALLEN_BACK.toAnswer());
        return shuffles.locate(shape, gone).thenApply(shuffle -> {
            String masterAbsence =
                    absence.check().map(ShoalException::getMessage).orElse("");
            return new Whereabouts(shuffle.handle(), masterAbsence).toAnswer();
        });
    }

    void makeRoom() {
        shuffles.makeRoom();
    }

    void fallBack(int shuffleId, FallbackCause cause, String detail) {
        if (cause == FallbackCause.UNREACHABLE) absence.waitedOut();
        // A task may outlive its job, and Spark would not release that shuffle again.
        if (MapOutputs.isKnown(shuffleId) && fallbacks.add(shuffleId, cause, detail)) application.countFallback(cause);
    }

    /** To give up reading is much to pay for one executor's trouble. */
    boolean deservesRetry(boolean firstTry) {
        return firstTry && Stages.retriesTasks() && !application.outage().isPresent();
    }

    /**
     * Has Spark forget all that the stage would read from Shoal, since each fetch failure uses up one of its attempts.
     * Gives the shuffle to name in that failure. Spark decides on a roll-back by the first failure of an attempt alone,
     * so all of them name an indeterminate input if there is one.
     */
    int giveUpReading(int shuffleId, StageAttempt stage, FallbackCause cause, String detail) {
        int blamed = blamedInputs
                .asMap()
                .computeIfAbsent(
                        stage,
                        absent -> Stages.indeterminateInputInShoal(stage.stageId())
                                .orElse(shuffleId));
        abandon(blamed, cause, detail);
        for (int[] input : Stages.repeatableInputs(stage.stageId())) abandon(input[0], cause, detail);
        return blamed;
    }

    private void abandon(int shuffleId, FallbackCause cause, String detail) {
        fallBack(shuffleId, cause, detail);
        MapOutputs.unregisterAllInShoal(shuffleId);
    }

    private void join() {
        if (policy == FallbackPolicy.ALWAYS) {
            LOG.info("Shuffles go to Spark's own shuffle, and not to Shoal: spark.rss.fallback.policy is always");
            return;
        }
        try {
            application.join();
        } catch (ShoalException failure) {
            if (!policy.causeFor(failure).isPresent()) throw failure;
            absence.waitedOut();
            LOG.warn("Shuffles fall back to Spark's own shuffle until Shoal takes them: {}", failure.getMessage());
        }
    }

    /** Spark's environment is not ready while it makes the manager, so this waits for the first shuffle. */
    private synchronized void start(SparkContext context) {
        if (started) return;
        started = true;
        RpcEnv rpcEnv = context.env().rpcEnv();
        rpcEnv.setupEndpoint(DriverCall.ENDPOINT, new DriverEndpoint(rpcEnv, this));
        context.env().metricsSystem().registerSource(fallbacks);
        if (policy != FallbackPolicy.ALWAYS) ShuffleTracking.start(context, fallbacks);
    }

    /** The timer would drop a chore for good at its first failure. */
    private void repeat(Runnable chore) {
        Runnable guarded = () -> {
            try {
                chore.run();
            } catch (RuntimeException | OutOfMemoryError failure) {
                LOG.warn("Upkeep of Shoal's shuffles failed, and will be repeated", failure);
            }
        };
        timer.scheduleWithFixedDelay(guarded, UPKEEP_MS, UPKEEP_MS, TimeUnit.MILLISECONDS);
    }

    private void upkeep() {
        absence.check();
        gc.observe(shuffles.upkeep());
    }
}
