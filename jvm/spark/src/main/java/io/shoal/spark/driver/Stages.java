package io.shoal.spark.driver;

import io.shoal.client.ShuffleSource;
import io.shoal.spark.common.MapOutputs;
import io.shoal.spark.common.Shape;
import io.shoal.spark.common.ShoalHandle;
import java.util.ArrayList;
import java.util.List;
import java.util.OptionalInt;
import java.util.stream.Stream;
import org.apache.spark.SparkContext;
import org.apache.spark.SparkContext$;
import org.apache.spark.rdd.DeterministicLevel;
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
        return parentsOf(stageId)
                .filter(parent -> !parent.rdd().isBarrier() && !isIndeterminate(parent))
                .map(Stages::describe)
                .toArray(int[][]::new);
    }

    static OptionalInt indeterminateInputInShoal(int stageId) {
        return parentsOf(stageId)
                .filter(Stages::isIndeterminate)
                .mapToInt(parent -> parent.shuffleDep().shuffleId())
                .filter(shuffleId -> MapOutputs.winners(shuffleId).length > 0)
                .findFirst();
    }

    private static Stream<ShuffleMapStage> parentsOf(int stageId) {
        Option<Stage> stage = context()
                .flatMap(context -> context.dagScheduler().stageIdToStage().get(stageId));
        List<ShuffleMapStage> parents = new ArrayList<>();
        if (stage.isDefined()) stage.get().parents().foreach(parent -> parents.add((ShuffleMapStage) parent));
        return parents.stream();
    }

    private static Option<SparkContext> context() {
        return SparkContext$.MODULE$.getActive();
    }

    private static boolean isIndeterminate(Stage stage) {
        return stage.rdd().outputDeterministicLevel().equals(DeterministicLevel.INDETERMINATE());
    }

    private static int[] describe(ShuffleMapStage stage) {
        Shape shape = ((ShoalHandle<?, ?, ?>) stage.shuffleDep().shuffleHandle()).shape();
        return new int[] {shape.shuffleId(), shape.maps(), shape.partitions()};
    }
}
