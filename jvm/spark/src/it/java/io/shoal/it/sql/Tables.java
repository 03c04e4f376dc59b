package io.shoal.it.sql;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import org.apache.spark.sql.SparkSession;

/** Makes generated tables available to queries. */
public final class Tables {
    private Tables() {}

    /** Turns the generator's text into Parquet, and keeps each schema beside it. */
    public static Object convert(SparkSession spark, JsonNode args) throws IOException {
        Path from = Paths.get(args.get("from").asText());
        Path to = Paths.get(args.get("to").asText());
        for (JsonNode table : args.get("tables")) {
            String name = table.asText();
            Path schema = Files.copy(from.resolve(name + ".ddl"), to.resolve(name + ".ddl"));
            spark.read()
                    .schema(Files.readAllLines(schema).get(0))
                    .option("sep", "|")
                    .option("mode", "FAILFAST")
                    .csv(from.resolve(name + ".csv").toString())
                    .write()
                    .parquet(to.resolve(name).toString());
        }
        return null;
    }

    public static Object register(SparkSession spark, JsonNode args) throws IOException {
        Path folder = Paths.get(args.get("folder").asText());
        for (JsonNode table : args.get("tables")) {
            String name = table.asText();
            spark.read()
                    .schema(Files.readAllLines(folder.resolve(name + ".ddl")).get(0))
                    .parquet(folder.resolve(name).toString())
                    .createOrReplaceTempView(name);
        }
        return null;
    }
}
