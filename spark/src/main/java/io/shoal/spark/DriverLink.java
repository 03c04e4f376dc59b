package io.shoal.spark;

import com.google.common.base.Supplier;
import com.google.common.base.Suppliers;
import io.shoal.client.AttemptId;
import io.shoal.client.ShoalClient;
import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import io.shoal.client.Shuffle;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import org.apache.spark.SparkEnv;
import org.apache.spark.rpc.RpcEndpointRef;
import org.apache.spark.rpc.RpcTimeout;
import org.apache.spark.util.RpcUtils;
import scala.concurrent.duration.FiniteDuration;
import scala.reflect.ClassTag$;

/** The tasks' side of the talk with the driver, and the shuffles that this process has open. */
final class DriverLink {
    private static final Duration SLACK = Duration.ofMinutes(2);

    private final ShoalClient client;
    private final RpcTimeout timeout;
    private final Map<Integer, Shuffle> open = new ConcurrentHashMap<>();
    private final Supplier<RpcEndpointRef> driver = Suppliers.memoize(() -> RpcUtils.makeDriverRef(
            Question.ENDPOINT, SparkEnv.get().conf(), SparkEnv.get().rpcEnv()));

    DriverLink(ShoalClient client, Duration rpcTimeout) {
        this.client = client;
        // Behind one question, the driver may call the master three times. Spark's own limit knows nothing of that.
        var patience =
                FiniteDuration.apply(rpcTimeout.multipliedBy(3).plus(SLACK).toMillis(), TimeUnit.MILLISECONDS);
        timeout = new RpcTimeout(patience, "spark.rss.rpc.timeout");
    }

    Shuffle shuffleOf(Shape shape) {
        Shuffle known = open.get(shape.shuffleId());
        if (known != null) return known;
        String handle = ask(new Question.Locate(shape, null), String.class);
        Shuffle shuffle;
        try {
            shuffle = client.openShuffle(handle);
        } catch (ShoalException failure) {
            if (failure.code() != Code.NOT_FOUND) throw failure;
            shuffle = client.openShuffle(ask(new Question.Locate(shape, handle), String.class));
        }
        open.put(shape.shuffleId(), shuffle);
        return shuffle;
    }

    void forget(int shuffleId) {
        open.remove(shuffleId);
    }

    List<Shape> repeatableInputs(int stageId) {
        return Arrays.stream(ask(new Question.Inputs(stageId), int[][].class))
                .map(input -> new Shape(input[0], input[1], input[2]))
                .toList();
    }

    List<AttemptId> winners(int shuffleId) {
        return Arrays.stream(ask(new Question.Winners(shuffleId), long[].class))
                .mapToObj(MapOutputs::attemptOf)
                .toList();
    }

    void unregister(int shuffleId, List<AttemptId> lost) {
        ask(
                new Question.Unregister(
                        shuffleId, lost.stream().mapToLong(MapOutputs::mapIdOf).toArray()),
                Boolean.class);
    }

    private <T> T ask(Question question, Class<T> answer) {
        return driver.get().askSync(question, timeout, ClassTag$.MODULE$.apply(answer));
    }
}
