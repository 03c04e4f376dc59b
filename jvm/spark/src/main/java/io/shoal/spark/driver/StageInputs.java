package io.shoal.spark.driver;

import io.shoal.spark.common.Shape;
import io.shoal.spark.common.ShoalHandle;
import java.util.ArrayList;
import java.util.List;
import org.apache.spark.SparkContext$;
import org.apache.spark.rdd.DeterministicLevel;
import org.apache.spark.rdd.RDD;
import org.apache.spark.scheduler.ShuffleMapStage;
import org.apache.spark.scheduler.Stage;
import scala.Option;

/** The shuffles that a stage reads, from the driver's scheduler. One task may see only some, as under a union. */
final class StageInputs {
    private StageInputs() {}

    /**
     * Leaves out barrier and indeterminate ones, which Spark rolls back only if a fetch failure names them. The
     * scheduler's table is read without its thread. A miss, like one left out, costs the stage one more attempt.
     */
    static int[][] repeatable(int stageId) {
        Option<Stage> stage = SparkContext$.MODULE$
                .getActive()
                .flatMap(context -> context.dagScheduler().stageIdToStage().get(stageId));
        List<int[]> inputs = new ArrayList<>();
        if (stage.isDefined()) {
            stage.get()
                    .parents()
                    .foreach(parent -> isRepeatable(parent.rdd()) && inputs.add(describe((ShuffleMapStage) parent)));
        }
        return inputs.toArray(int[][]::new);
    }

    private static boolean isRepeatable(RDD<?> maps) {
        return !maps.isBarrier() && !maps.outputDeterministicLevel().equals(DeterministicLevel.INDETERMINATE());
    }

    private static int[] describe(ShuffleMapStage stage) {
        Shape shape = ((ShoalHandle<?, ?, ?>) stage.shuffleDep().shuffleHandle()).shape();
        return new int[] {shape.shuffleId(), shape.maps(), shape.partitions()};
    }
}
