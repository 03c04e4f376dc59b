package io.shoal.it.support;

import com.fasterxml.jackson.annotation.JsonAutoDetect.Visibility;
import com.fasterxml.jackson.annotation.PropertyAccessor;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.lang.reflect.InvocationTargetException;
import java.nio.charset.StandardCharsets;
import org.apache.spark.SparkConf;
import org.apache.spark.sql.SparkSession;

/** Answers the JSON lines that {@code test/spark/support/spark-driver.ts} sends, until its input ends. */
public final class Driver {
    /** A record that is compiled for Java 8 is a plain class, and has only its fields to show. */
    private static final ObjectMapper JSON = new ObjectMapper().setVisibility(PropertyAccessor.FIELD, Visibility.ANY);

    private volatile SparkSession session;

    private Driver() {}

    public static void main(String[] args) throws IOException {
        Driver driver = new Driver();
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = input.readLine(); line != null; line = input.readLine()) {
            JsonNode request = JSON.readTree(line);
            Thread thread = new Thread(() -> driver.answer(request), "scenario");
            thread.setDaemon(true);
            thread.start();
        }
        driver.close();
    }

    private void answer(JsonNode request) {
        ObjectNode reply = JSON.createObjectNode().set("id", request.get("id"));
        try {
            reply.set("value", JSON.valueToTree(perform(request.get("name").asText(), request.get("args"))));
        } catch (Throwable failure) {
            StringWriter trace = new StringWriter();
            (failure instanceof InvocationTargetException ? failure.getCause() : failure)
                    .printStackTrace(new PrintWriter(trace));
            reply.put("error", trace.toString());
        }
        System.out.println("\n@reply " + reply);
    }

    private Object perform(String name, JsonNode args) throws ReflectiveOperationException {
        switch (name) {
            case "open" -> open(args);
            case "close" -> close();
            default -> {
                int dot = name.lastIndexOf('.');
                return Class.forName("io.shoal.it." + name.substring(0, dot))
                        .getMethod(name.substring(dot + 1), SparkSession.class, JsonNode.class)
                        .invoke(null, session, args);
            }
        }
        return null;
    }

    private synchronized void open(JsonNode settings) {
        close();
        SparkConf conf = new SparkConf();
        settings.fieldNames()
                .forEachRemaining(key -> conf.set(key, settings.get(key).asText()));
        session = SparkSession.builder().config(conf).getOrCreate();
        TaskLog.attach(session);
    }

    private synchronized void close() {
        if (session != null) {
            session.stop();
            session = null;
        }
    }
}
