package io.shoal.it.rdd;

import com.fasterxml.jackson.databind.JsonNode;
import java.nio.charset.StandardCharsets;
import java.util.Collections;
import java.util.Comparator;
import java.util.Iterator;
import java.util.List;
import java.util.Random;
import java.util.SplittableRandom;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.zip.CRC32;
import org.apache.spark.HashPartitioner;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaPairRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.rdd.ShuffledRDD;
import org.apache.spark.serializer.JavaSerializer;
import org.apache.spark.serializer.KryoSerializer;
import org.apache.spark.sql.SparkSession;
import scala.Tuple2;
import scala.math.Ordering$;

/** One shuffle of seeded pairs. {@code PairsJob} in {@code test/spark/support/scenarios.ts} lists the arguments. */
public final class Pairs {
    /** What a reduce task saw. The checksum does not depend on the order. */
    public record Partition(long records, String checksum, boolean ordered) {}

    private Pairs() {}

    public static List<Partition> shuffle(SparkSession spark, JsonNode args) {
        JavaSparkContext context = JavaSparkContext.fromSparkContext(spark.sparkContext());
        JavaPairRDD<Key, byte[]> input = generate(context, args);
        HashPartitioner partitioner = new HashPartitioner(args.get("partitions").asInt());
        String combine = args.path("combine").asText();
        JavaPairRDD<Key, byte[]> output = combine.isEmpty()
                ? input.partitionBy(partitioner)
                : input.combineByKey(value -> value, Pairs::add, Pairs::add, partitioner, combine.equals("map"), null);

        // Spark's public API offers only some mixes of serializer, combining and ordering.
        @SuppressWarnings("unchecked")
        ShuffledRDD<Key, byte[], byte[]> shuffled = (ShuffledRDD<Key, byte[], byte[]>) output.rdd();
        SparkConf conf = context.getConf();
        boolean kryo = args.get("serializer").asText().equals("kryo");
        shuffled.setSerializer(kryo ? new KryoSerializer(conf) : new JavaSerializer(conf));
        if (args.path("ordered").asBoolean()) {
            shuffled.setKeyOrdering(Ordering$.MODULE$.comparatorToOrdering(Comparator.<Key>naturalOrder()));
        }
        return output
                .mapPartitions(pairs -> Collections.singleton(summarize(pairs)).iterator())
                .collect()
                .stream()
                .map(sums -> new Partition(sums[0], Long.toHexString(sums[1]), sums[2] == 1))
                .collect(Collectors.toList());
    }

    private static JavaPairRDD<Key, byte[]> generate(JavaSparkContext context, JsonNode args) {
        int maps = args.get("maps").asInt();
        int recordsPerMap = args.get("recordsPerMap").asInt();
        int keys = args.get("keys").asInt();
        int valueBytes = args.get("valueBytes").asInt();
        byte[] text = args.path("text").asText().getBytes(StandardCharsets.UTF_8);
        return context.parallelize(IntStream.range(0, maps).boxed().collect(Collectors.toList()), maps)
                .flatMapToPair(map -> {
                    SplittableRandom random = new SplittableRandom(map);
                    return IntStream.range(0, recordsPerMap)
                            .mapToObj(index ->
                                    new Tuple2<>(new Key(random.nextInt(keys)), value(random, valueBytes, text)))
                            .iterator();
                });
    }

    private static byte[] value(SplittableRandom random, int length, byte[] text) {
        byte[] value = new byte[length];
        if (text.length == 0) {
            new Random(random.nextLong()).nextBytes(value);
        } else {
            for (int index = 0; index < length; index++) {
                value[index] = text[index % text.length];
            }
        }
        return value;
    }

    private static byte[] add(byte[] left, byte[] right) {
        byte[] sum = left.clone();
        for (int index = 0; index < sum.length; index++) {
            sum[index] += right[index];
        }
        return sum;
    }

    /** Gives the parts of a {@link Partition}, since a record that is compiled for Java 8 cannot be serialized. */
    private static long[] summarize(Iterator<Tuple2<Key, byte[]>> pairs) {
        long records = 0;
        long checksum = 0;
        long previous = Long.MIN_VALUE;
        boolean ordered = true;
        CRC32 crc = new CRC32();
        while (pairs.hasNext()) {
            Tuple2<Key, byte[]> pair = pairs.next();
            long id = pair._1().id;
            crc.reset();
            crc.update(pair._2(), 0, pair._2().length);
            // The product ties each value to its key.
            checksum += (crc.getValue() + 1) * (2 * id + 1);
            ordered &= previous <= id;
            previous = id;
            records++;
        }
        return new long[] {records, checksum, ordered ? 1 : 0};
    }
}
