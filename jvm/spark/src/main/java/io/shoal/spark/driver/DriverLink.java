package io.shoal.spark.driver;

import static com.google.common.collect.ImmutableList.toImmutableList;

import com.google.common.base.Supplier;
import com.google.common.base.Suppliers;
import io.shoal.client.AttemptId;
import io.shoal.client.FallbackCause;
import io.shoal.client.FallbackPolicy;
import io.shoal.client.ShoalClient;
import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import io.shoal.client.Shuffle;
import io.shoal.client.net.RunningClock;
import io.shoal.client.net.Waiting;
import io.shoal.client.settings.Keys;
import io.shoal.client.settings.Settings;
import io.shoal.spark.common.MapOutputs;
import io.shoal.spark.common.Shape;
import io.shoal.spark.common.SparkTask;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import org.apache.spark.SparkEnv;
import org.apache.spark.rpc.RpcEndpointRef;
import org.apache.spark.rpc.RpcTimeout;
import org.apache.spark.util.RpcUtils;
import scala.concurrent.duration.FiniteDuration;
import scala.reflect.ClassTag$;

/** The tasks' side of the talk with the driver, and the shuffles that this process has open. */
public final class DriverLink {
    private static final Duration SLACK = Duration.ofMinutes(2);
    /** Spark's timer would count this process's own pauses, so the deadline is kept here instead. */
    private static final RpcTimeout UNTIMED =
            new RpcTimeout(FiniteDuration.apply(365, TimeUnit.DAYS), "spark.rss.rpc.timeout");

    /** The driver last named this shuffle to a task of that attempt of a stage. */
    private record Opened(String handle, Shuffle shuffle, SparkTask.StageAttempt confirmedFor) {}

    private final ShoalClient client;
    private final Duration patience;
    private final FallbackPolicy policy;
    private final Map<Integer, Opened> open = new ConcurrentHashMap<>();
    private final Set<Integer> fallenBack = ConcurrentHashMap.newKeySet();
    private final Supplier<RpcEndpointRef> endpoint = Suppliers.memoize(() -> RpcUtils.makeDriverRef(
            DriverCall.ENDPOINT, SparkEnv.get().conf(), SparkEnv.get().rpcEnv()));

    public DriverLink(ShoalClient client, Settings settings) {
        this.client = client;
        policy = settings.get(FallbackPolicy.KEY);
        // Behind one request, the driver may call the master three times.
        patience = settings.get(Keys.RPC_TIMEOUT).multipliedBy(3).plus(SLACK);
    }

    /** Says that {@link #shuffleToWrite} would call nobody. */
    public boolean knowsWhereToWrite(Shape shape, SparkTask task) {
        return fallenBack.contains(shape.shuffleId()) || isConfirmed(open.get(shape.shuffleId()), task);
    }

    /** Gives nothing if the map must be written by Spark's own shuffle. */
    public Optional<Shuffle> shuffleToWrite(Shape shape, SparkTask task) {
        if (fallenBack.contains(shape.shuffleId())) return Optional.empty();
        try {
            Optional<Shuffle> shuffle = find(shape, true, task);
            if (!shuffle.isPresent()) fallenBack.add(shape.shuffleId());
            return shuffle;
        } catch (ShoalException failure) {
            if (!tryToFallBack(shape, failure, task)) throw failure;
            return Optional.empty();
        }
    }

    /** Gives the shuffle even if it has fallen back, since its earlier maps may be in Shoal. */
    public Shuffle shuffleOf(Shape shape, SparkTask task) {
        return find(shape, false, task).get();
    }

    /** Spark has released the shuffle. If it uses it again, Shoal gets another chance. */
    public void release(int shuffleId) {
        forget(shuffleId);
        fallenBack.remove(shuffleId);
    }

    public void makeRoom(SparkTask task) {
        tell(DriverService::makeRoom, task);
    }

    void forget(int shuffleId) {
        open.remove(shuffleId);
    }

    /** Has the shuffle's remaining maps written by Spark's own shuffle, if that is the answer to this failure. */
    boolean tryToFallBack(Shape shape, ShoalException failure, SparkTask task) {
        FallbackCause cause = policy.causeFor(failure).orElse(null);
        if (cause == null) return false;
        String detail = failure.getMessage();
        tell(driver -> driver.fallBack(shape.shuffleId(), cause, detail), task);
        fallenBack.add(shape.shuffleId());
        return true;
    }

    /** The same for the maps that had finished too. Gives the shuffle for a fetch failure to name, or -1 if it did not. */
    int tryToGiveUpReading(Shape shape, ShoalException failure, SparkTask task) {
        FallbackCause cause = policy.causeFor(failure).orElse(null);
        if (cause == null) return -1;
        String detail = failure.getMessage();
        int stageId = task.stageAttempt().stageId();
        int stageAttempt = task.stageAttempt().number();
        // Spark retries a barrier stage whole, and never one of its tasks.
        boolean firstTry = task.attemptNumber() == 0 && stageAttempt == 0;
        DriverCall call = driver -> driver.deservesRetry(firstTry)
                ? -1
                : driver.giveUpReading(
                        shape.shuffleId(), new SparkTask.StageAttempt(stageId, stageAttempt), cause, detail);
        return ask(call, Integer.class, task);
    }

    List<Shape> repeatableInputs(SparkTask task) {
        int stageId = task.stageAttempt().stageId();
        return Arrays.stream(ask(driver -> Stages.repeatableInputs(stageId), int[][].class, task))
                .map(input -> new Shape(input[0], input[1], input[2]))
                .collect(toImmutableList());
    }

    List<AttemptId> winners(int shuffleId, SparkTask task) {
        return Arrays.stream(ask(driver -> MapOutputs.winners(shuffleId), long[].class, task))
                .mapToObj(MapOutputs::attemptOf)
                .collect(toImmutableList());
    }

    void unregister(int shuffleId, List<AttemptId> lost, SparkTask task) {
        long[] mapIds = lost.stream().mapToLong(MapOutputs::mapIdOf).toArray();
        tell(driver -> MapOutputs.unregister(shuffleId, mapIds), task);
    }

    /**
     * Each attempt of a stage asks the driver again, which may have replaced a shuffle that the master forgot. Otherwise
     * every executor would have to find that out by failing, and each failure uses up one of the stage's attempts.
     */
    private Optional<Shuffle> find(Shape shape, boolean toWrite, SparkTask task) {
        Opened known = open.get(shape.shuffleId());
        if (isConfirmed(known, task)) return Optional.of(known.shuffle);
        Whereabouts told = Whereabouts.from(ask(driver -> driver.locate(shape, toWrite, null), String[].class, task));
        if (told.equals(Whereabouts.FALLEN_BACK)) return Optional.empty();
        Shuffle shuffle;
        try {
            shuffle = known != null && known.handle.equals(told.handle()) ? known.shuffle : open(told, task);
        } catch (ShoalException failure) {
            if (failure.code() != Code.NOT_FOUND) throw failure;
            String gone = told.handle();
            told = Whereabouts.from(ask(driver -> driver.locate(shape, false, gone), String[].class, task));
            shuffle = open(told, task);
        }
        open.put(shape.shuffleId(), new Opened(told.handle(), shuffle, task.stageAttempt()));
        return Optional.of(shuffle);
    }

    private static boolean isConfirmed(Opened known, SparkTask task) {
        return known != null && known.confirmedFor.equals(task.stageAttempt());
    }

    /** A master that has been waited for in vain is not waited for again by every task. */
    private Shuffle open(Whereabouts told, SparkTask task) {
        if (!told.masterAbsence().isEmpty()) throw new ShoalException(Code.UNAVAILABLE, told.masterAbsence());
        return client.openShuffle(told.handle(), task);
    }

    private void tell(DriverCall.Order order, SparkTask task) {
        ask(order, Boolean.class, task);
    }

    /** Spark's waits end only on an interrupt, and a cancelled task gets none by default, so another thread waits. */
    private <T> T ask(DriverCall request, Class<T> type, SparkTask task) {
        var answer = new FutureTask<T>(() -> endpoint.get().askSync(request, UNTIMED, ClassTag$.MODULE$.apply(type)));
        long deadline = RunningClock.now() + patience.toMillis();
        Waiting.startThread("shoal-request", answer);
        try {
            return Waiting.join(answer, () -> {
                task.checkCancelled();
                if (RunningClock.now() < deadline) return;
                throw new ShoalException(Code.TIMEOUT, "the driver has not answered in " + Waiting.seconds(patience));
            });
        } catch (ShoalException failure) {
            if (failure.code() != Code.INTERNAL) throw failure;
            throw DriverEndpoint.decode(failure.getCause());
        } finally {
            answer.cancel(true);
        }
    }
}
