package io.shoal.spark.read;

import static com.google.common.collect.ImmutableList.toImmutableList;

import io.shoal.client.AttemptId;
import io.shoal.spark.common.MapOutputs;
import io.shoal.spark.common.Slice;
import java.util.ArrayList;
import java.util.List;
import org.apache.spark.SparkEnv;
import org.apache.spark.storage.BlockId;
import org.apache.spark.storage.BlockManagerId;
import org.apache.spark.storage.ShuffleBlockId;
import scala.Tuple2;
import scala.Tuple3;
import scala.collection.Seq;

/**
 * The map outputs that have something in one slice. A shuffle that fell back halfway has both kinds.
 *
 * @param inShoal in an order that is the same for every task
 */
public record Sources(
        List<AttemptId> inShoal, List<Tuple2<BlockManagerId, Seq<Tuple3<BlockId, Object, Object>>>> onExecutors) {
    public static Sources of(int shuffleId, Slice slice) {
        var byLocation = SparkEnv.get()
                .mapOutputTracker()
                .getMapSizesByExecutorId(
                        shuffleId, slice.fromMap(), slice.toMap(), slice.fromPartition(), slice.toPartition());
        List<Long> mapIds = new ArrayList<>();
        List<Tuple2<BlockManagerId, Seq<Tuple3<BlockId, Object, Object>>>> onExecutors = new ArrayList<>();
        while (byLocation.hasNext()) {
            var blocks = byLocation.next();
            if (MapOutputs.isInShoal(blocks._1()))
                mapIds.add(((ShuffleBlockId) blocks._2().head()._1()).mapId());
            else onExecutors.add(blocks);
        }
        return new Sources(mapIds.stream().sorted().map(MapOutputs::attemptOf).collect(toImmutableList()), onExecutors);
    }
}
