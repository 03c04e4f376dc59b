package io.shoal.it.sql;

import com.fasterxml.jackson.databind.JsonNode;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.adaptive.AdaptiveSparkPlanExec;
import org.apache.spark.sql.execution.adaptive.QueryStageExec;
import org.apache.spark.sql.execution.exchange.ShuffleExchangeExec;
import scala.collection.Iterator;

/** Runs SQL, and tells how it ran. */
public final class Queries {
    /** The operators are those of the plan that adaptive execution ended with. */
    public record Answer(List<String> rows, List<String> operators, List<Exchange> exchanges) {}

    /** An exchange's figures in the UI's SQL tab. */
    public record Exchange(long dataSize, long recordsWritten, long bytesWritten, long recordsRead) {}

    public record Digest(int rows, String digest, List<String> operators) {}

    private static final int FIELDS_SHOWN = 4;

    private Queries() {}

    /** The settings in {@code conf} last for this query only. */
    public static Answer run(SparkSession spark, JsonNode args) {
        JsonNode conf = args.path("conf");
        conf.fieldNames()
                .forEachRemaining(key -> spark.conf().set(key, conf.get(key).asText()));
        try {
            Dataset<Row> query = spark.sql(args.get("sql").asText());
            List<String> rows =
                    query.collectAsList().stream().map(row -> row.mkString("|")).collect(Collectors.toList());
            Answer answer = new Answer(rows, new ArrayList<>(), new ArrayList<>());
            describe(query.queryExecution().executedPlan(), answer);
            return answer;
        } finally {
            conf.fieldNames().forEachRemaining(key -> spark.conf().unset(key));
        }
    }

    /** Gives the number of rows and a digest that does not depend on their order, with the operators. */
    public static Digest digest(SparkSession spark, JsonNode args) {
        Dataset<Row> query = spark.sql(args.get("sql").asText());
        List<String> rows =
                query.collectAsList().stream().map(Queries::rounded).sorted().collect(Collectors.toList());
        Answer answer = new Answer(rows, new ArrayList<>(), new ArrayList<>());
        describe(query.queryExecution().executedPlan(), answer);
        String all = String.join("\n", rows);
        return new Digest(
                rows.size(),
                UUID.nameUUIDFromBytes(all.getBytes(StandardCharsets.UTF_8)).toString(),
                answer.operators());
    }

    /** The last digits of a sum of doubles depend on the order in which the rows arrive. */
    private static String rounded(Row row) {
        return IntStream.range(0, row.size())
                .mapToObj(row::get)
                .map(value -> String.valueOf(value instanceof Double number ? (Object) number.floatValue() : value))
                .collect(Collectors.joining("|"));
    }

    private static void describe(SparkPlan plan, Answer answer) {
        answer.operators().add(plan.simpleString(FIELDS_SHOWN));
        if (plan instanceof ShuffleExchangeExec) {
            answer.exchanges()
                    .add(new Exchange(
                            metric(plan, "dataSize"),
                            metric(plan, "shuffleRecordsWritten"),
                            metric(plan, "shuffleBytesWritten"),
                            metric(plan, "recordsRead")));
        }
        if (plan instanceof AdaptiveSparkPlanExec adaptive) {
            describe(adaptive.executedPlan(), answer);
        } else if (plan instanceof QueryStageExec stage) {
            describe(stage.plan(), answer);
        }
        for (Iterator<SparkPlan> children = plan.children().iterator(); children.hasNext(); ) {
            describe(children.next(), answer);
        }
    }

    private static long metric(SparkPlan plan, String name) {
        return plan.metrics().apply(name).value();
    }
}
