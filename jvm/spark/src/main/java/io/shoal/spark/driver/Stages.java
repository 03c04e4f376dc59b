package io.shoal.spark.driver;

import io.shoal.client.ShuffleSource;
import io.shoal.spark.common.Shape;
import io.shoal.spark.common.ShoalHandle;
import java.util.ArrayList;
import java.util.List;
import org.apache.spark.SparkContext;
import org.apache.spark.SparkContext$;
import org.apache.spark.rdd.DeterministicLevel;
import org.apache.spark.rdd.RDD;
import org.apache.spark.scheduler.ShuffleMapStage;
import org.apache.spark.scheduler.Stage;
import org.apache.spark.scheduler.TaskSchedulerImpl;
import scala.Option;

/** What the driver's scheduler knows of stages. Its tables are read without its thread, so a look-up may miss. */
final class Stages {
    private Stages() {}

    static ShuffleSource writerOf(int shuffleId) {
        Option<ShuffleMapStage> stage = context()
                .flatMap(context -> context.dagScheduler().shuffleIdToMapStage().get(shuffleId));
        return stage.isEmpty()
                ? ShuffleSource.UNKNOWN
                : new ShuffleSource(
                        String.valueOf(stage.get().id()), stage.get().name());
    }

    /** In local mode it does not, by default. */
    static boolean retriesTasks() {
        return context().exists(context -> ((TaskSchedulerImpl) context.taskScheduler()).maxTaskFailures() > 1);
    }

    /**
     * Gives the id, maps and partitions of the shuffles that a stage reads, of which one task may see only some. It
     * leaves out barrier and indeterminate ones, which Spark rolls back only if a fetch failure names them. Each that is
     * left out or missed costs the stage one more attempt.
     */
    static int[][] repeatableInputs(int stageId) {
        Option<Stage> stage = context()
                .flatMap(context -> context.dagScheduler().stageIdToStage().get(stageId));
        List<int[]> inputs = new ArrayList<>();
        if (stage.isDefined()) {
            stage.get()
                    .parents()
                    .foreach(parent -> isRepeatable(parent.rdd()) && inputs.add(describe((ShuffleMapStage) parent)));
        }
        return inputs.toArray(new int[0][]);
    }

    private static Option<SparkContext> context() {
        return SparkContext$.MODULE$.getActive();
    }

    private static boolean isRepeatable(RDD<?> maps) {
        return !maps.isBarrier() && !maps.outputDeterministicLevel().equals(DeterministicLevel.INDETERMINATE());
    }

    private static int[] describe(ShuffleMapStage stage) {
        Shape shape = ((ShoalHandle<?, ?, ?>) stage.shuffleDep().shuffleHandle()).shape();
        return new int[] {shape.shuffleId(), shape.maps(), shape.partitions()};
    }
}
