package io.shoal.it;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.runtime.minicluster.MiniCluster;
import org.apache.flink.runtime.minicluster.MiniClusterConfiguration;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.TableResult;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.util.ExceptionUtils;

/**
 * A Flink client for the tests and the benchmark. It takes a request on each line of its input, and answers each on a
 * line of its output. It can also host a MiniCluster.
 */
public final class Driver {
    private static final ObjectMapper JSON = new ObjectMapper();

    private MiniCluster miniCluster;

    private Driver() {}

    public static void main(String[] args) throws IOException {
        PrintStream replies = System.out;
        System.setOut(System.err);
        var driver = new Driver();
        var requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = requests.readLine(); line != null; line = requests.readLine()) {
            try {
                replies.println(JSON.writeValueAsString(Map.of("result", driver.serve(JSON.readTree(line)))));
            } catch (Exception failure) {
                replies.println(JSON.writeValueAsString(Map.of("error", ExceptionUtils.stringifyException(failure))));
            }
        }
        Runtime.getRuntime().halt(0);
    }

    private Object serve(JsonNode request) throws Exception {
        var config = new Configuration();
        request.get("config")
                .fieldNames()
                .forEachRemaining(key ->
                        config.setString(key, request.get("config").get(key).asText()));
        JsonNode input = request.get("input");
        return switch (request.get("verb").asText()) {
            case "start" -> start(config);
            case "stop" -> stop();
            case "exchange" -> Exchange.submit(config, JSON.treeToValue(input, Plan.class));
            case "cached" -> Exchange.runCached(config, JSON.treeToValue(input, Plan.class));
            case "sql" -> sql(config, JSON.treeToValue(input, String[].class));
            default -> throw new IllegalArgumentException(request.get("verb").asText());
        };
    }

    /** Gives the port of its REST API. */
    private int start(Configuration config) throws Exception {
        stop();
        miniCluster = new MiniCluster(new MiniClusterConfiguration.Builder()
                .setConfiguration(config)
                .setNumTaskManagers(2)
                .setNumSlotsPerTaskManager(2)
                .build());
        miniCluster.start();
        return miniCluster.getRestAddress().get().getPort();
    }

    private boolean stop() throws Exception {
        if (miniCluster != null) miniCluster.closeAsync().get();
        miniCluster = null;
        return true;
    }

    /** Gives the id of the job that the last statement starts. */
    private static String sql(Configuration config, String[] statements) {
        var tables = StreamTableEnvironment.create(new StreamExecutionEnvironment(config));
        TableResult last = null;
        for (String statement : statements) last = tables.executeSql(statement);
        return last.getJobClient().orElseThrow().getJobID().toString();
    }
}
