package io.shoal.spark;

import com.google.common.base.Supplier;
import com.google.common.base.Suppliers;
import io.shoal.client.AttemptId;
import io.shoal.client.ShoalClient;
import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import io.shoal.client.Shuffle;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Stream;
import org.apache.spark.SparkEnv;
import org.apache.spark.rpc.RpcEndpointRef;
import org.apache.spark.util.RpcUtils;
import scala.reflect.ClassTag$;

/** The tasks' side of the talk with the driver, and the shuffles that this process has open. */
final class DriverLink {
    private final ShoalClient client;
    private final Map<Integer, Shuffle> open = new ConcurrentHashMap<>();
    private final Supplier<RpcEndpointRef> driver = Suppliers.memoize(
            () -> RpcUtils.makeDriverRef(Question.ENDPOINT, SparkEnv.get().conf(), SparkEnv.get().rpcEnv()));

    DriverLink(ShoalClient client) {
        this.client = client;
    }

    Shuffle shuffleOf(ShoalHandle<?, ?, ?> handle) {
        Shuffle known = open.get(handle.shuffleId());
        if (known != null) return known;
        String id = locate(handle, null);
        Shuffle shuffle;
        try {
            shuffle = client.openShuffle(id);
        } catch (ShoalException failure) {
            if (failure.code() != Code.NOT_FOUND) throw failure;
            shuffle = client.openShuffle(locate(handle, id));
        }
        open.put(handle.shuffleId(), shuffle);
        return shuffle;
    }

    void forget(int shuffleId) {
        open.remove(shuffleId);
    }

    /**
     * Has Spark forget every output of the shuffle that is lost, not just those that this task needed. A fetch failure
     * can name only one, and Spark gives up on a stage after a few.
     */
    void unregisterLost(ShoalHandle<?, ?, ?> handle, List<AttemptId> knownLost) {
        long[] mapIds = ask(new Question.Winners(handle.shuffleId()), long[].class);
        List<AttemptId> winners = Arrays.stream(mapIds).mapToObj(MapOutputs::attemptOf).toList();
        // If this task's are gone already, another task has done the rest too.
        if (!knownLost.isEmpty() && !winners.contains(knownLost.get(0))) {
            unregister(handle, knownLost.stream());
        } else {
            unregister(handle, Stream.concat(knownLost.stream(), shuffleOf(handle).findLost(winners).stream()));
        }
    }

    private void unregister(ShoalHandle<?, ?, ?> handle, Stream<AttemptId> lost) {
        ask(new Question.Unregister(handle.shuffleId(), lost.mapToLong(MapOutputs::mapIdOf).toArray()), Boolean.class);
    }

    private String locate(ShoalHandle<?, ?, ?> handle, String goneId) {
        return ask(new Question.Locate(handle.shuffleId(), handle.maps(), handle.partitions(), goneId), String.class);
    }

    private <T> T ask(Question question, Class<T> answer) {
        return driver.get().askSync(question, ClassTag$.MODULE$.apply(answer));
    }
}
