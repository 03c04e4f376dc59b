package io.shoal.it.faults;

import com.fasterxml.jackson.databind.JsonNode;
import org.apache.spark.SparkConf;
import org.apache.spark.deploy.master.Master;
import org.apache.spark.deploy.worker.Worker;
import org.apache.spark.sql.SparkSession;
import scala.Option;

/** As {@code local-cluster}, but on two loopback addresses: Spark never speculates on a task's own host. */
public final class TwoHosts {
    private static final int ANY_PORT = 0;
    private static final int CORES = 1;
    private static final int MEMORY_MIB = 1024;

    private TwoHosts() {}

    /** Gives the URL of a standalone cluster that lasts as long as this JVM. */
    public static String start(SparkSession spark, JsonNode args) {
        SparkConf conf = new SparkConf().set("spark.master.rest.enabled", "false");
        String url = Master.startRpcEnvAndEndpoint("127.0.0.1", ANY_PORT, ANY_PORT, conf)
                ._1()
                .address()
                .toSparkURL();
        for (int number = 1; number <= 2; number++) {
            Worker.startRpcEnvAndEndpoint(
                    "127.0.0." + number,
                    ANY_PORT,
                    ANY_PORT,
                    CORES,
                    MEMORY_MIB,
                    new String[] {url},
                    null,
                    Option.apply(number),
                    conf,
                    Option.empty());
        }
        return url;
    }
}
