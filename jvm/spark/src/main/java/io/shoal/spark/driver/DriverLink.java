package io.shoal.spark.driver;

import com.google.common.base.Supplier;
import com.google.common.base.Suppliers;
import com.google.common.base.Throwables;
import io.shoal.client.AttemptId;
import io.shoal.client.ShoalClient;
import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import io.shoal.client.Shuffle;
import io.shoal.client.net.RunningClock;
import io.shoal.client.net.Waiting;
import io.shoal.spark.common.MapOutputs;
import io.shoal.spark.common.Shape;
import io.shoal.spark.common.SparkTask;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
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
    private final Map<Integer, Opened> open = new ConcurrentHashMap<>();
    private final Supplier<RpcEndpointRef> driver = Suppliers.memoize(() -> RpcUtils.makeDriverRef(
            DriverRequest.ENDPOINT, SparkEnv.get().conf(), SparkEnv.get().rpcEnv()));

    public DriverLink(ShoalClient client, Duration rpcTimeout) {
        this.client = client;
        // Behind one request, the driver may call the master three times.
        patience = rpcTimeout.multipliedBy(3).plus(SLACK);
    }

    /**
     * Each attempt of a stage asks the driver again, which may have replaced a shuffle that the master forgot. Otherwise
     * every executor would have to find that out by failing, and each failure uses up one of the stage's attempts.
     */
    public Shuffle shuffleOf(Shape shape, SparkTask task) {
        Opened known = open.get(shape.shuffleId());
        if (known != null && known.confirmedFor.equals(task.stageAttempt())) return known.shuffle;
        String handle = ask(new DriverRequest.Locate(shape, null), String.class, task);
        Shuffle shuffle;
        try {
            shuffle = known != null && known.handle.equals(handle) ? known.shuffle : client.openShuffle(handle, task);
        } catch (ShoalException failure) {
            if (failure.code() != Code.NOT_FOUND) throw failure;
            handle = ask(new DriverRequest.Locate(shape, handle), String.class, task);
            shuffle = client.openShuffle(handle, task);
        }
        open.put(shape.shuffleId(), new Opened(handle, shuffle, task.stageAttempt()));
        return shuffle;
    }

    public void forget(int shuffleId) {
        open.remove(shuffleId);
    }

    List<Shape> repeatableInputs(SparkTask task) {
        return Arrays.stream(ask(new DriverRequest.Inputs(task.stageAttempt().stageId()), int[][].class, task))
                .map(input -> new Shape(input[0], input[1], input[2]))
                .toList();
    }

    List<AttemptId> winners(int shuffleId, SparkTask task) {
        return Arrays.stream(ask(new DriverRequest.Winners(shuffleId), long[].class, task))
                .mapToObj(MapOutputs::attemptOf)
                .toList();
    }

    void unregister(int shuffleId, List<AttemptId> lost, SparkTask task) {
        long[] mapIds = lost.stream().mapToLong(MapOutputs::mapIdOf).toArray();
        ask(new DriverRequest.Unregister(shuffleId, mapIds), Boolean.class, task);
    }

    public void makeRoom(SparkTask task) {
        ask(new DriverRequest.MakeRoom(), Boolean.class, task);
    }

    /** Spark's waits end only on an interrupt, and a cancelled task gets none by default, so another thread waits. */
    private <T> T ask(DriverRequest request, Class<T> type, SparkTask task) {
        var answer = new FutureTask<T>(() -> driver.get().askSync(request, UNTIMED, ClassTag$.MODULE$.apply(type)));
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
            // Spark's own message says only that a wait has failed.
            throw new ShoalException(
                    Code.UNAVAILABLE, Throwables.getRootCause(failure).getMessage(), failure.getCause());
        } finally {
            answer.cancel(true);
        }
    }
}
