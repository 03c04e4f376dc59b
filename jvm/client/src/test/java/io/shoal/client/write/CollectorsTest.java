package io.shoal.client.write;

import static io.shoal.client.Vectors.CODECS;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.fasterxml.jackson.databind.JsonNode;
import io.shoal.client.AttemptId;
import io.shoal.client.Envelope;
import io.shoal.client.Task;
import io.shoal.client.Vectors;
import io.shoal.client.net.SpareArrays;
import io.shoal.client.read.Decoding;
import io.shoal.client.wire.Codec;
import io.shoal.protocol.StreamLength;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Random;
import java.util.TreeMap;
import java.util.zip.DeflaterOutputStream;
import java.util.zip.InflaterInputStream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class CollectorsTest {
    private static final int PARTITIONS = 300;
    private static final SpareArrays SPARES = new SpareArrays();
    private static final Envelope ZLIB = new Envelope() {
        @Override
        public OutputStream wrap(OutputStream stored) {
            return new DeflaterOutputStream(stored);
        }

        @Override
        public InputStream unwrap(InputStream stored) {
            return new InflaterInputStream(stored);
        }
    };

    /** A writer without its pusher. */
    private static final class Rig {
        final Map<Integer, List<byte[]>> batches = new TreeMap<>();
        final Tallies tallies = new Tallies(PARTITIONS);
        final BatchEncoder encoder;
        final MemoryBudget memory;
        final Collector collector;

        Rig(boolean sort, BatchEncoder.Options options, long memoryBytes) {
            encoder = new BatchEncoder(options, tallies, (partition, number, batch) -> {
                List<byte[]> earlier = batches.computeIfAbsent(partition, absent -> new ArrayList<>());
                assertEquals(earlier.size(), number);
                earlier.add(batch);
            });
            memory = new MemoryBudget(Task.NONE, memoryBytes);
            collector = sort ? new SortCollector(encoder, memory, SPARES) : new HashCollector(encoder, memory, SPARES);
        }

        void write(int partition, String text) {
            collector.write(partition, ("??" + text).getBytes(ISO_8859_1), 2, text.length());
        }
    }

    @ParameterizedTest(name = "sort: {0}")
    @ValueSource(booleans = {false, true})
    void theSharedAttemptGivesItsBytes(boolean sort) {
        JsonNode vector = CODECS.get("attempt");
        var options = new BatchEncoder.Options(
                AttemptId.parse(vector.get("id").asText()),
                vector.get("map").asInt(),
                Codec.NONE,
                Decoding.ZSTD,
                vector.get("batchBytes").asInt(),
                Optional.empty());
        var rig = new Rig(sort, options, 1 << 20);
        for (JsonNode record : vector.get("records"))
            rig.write(record.get("partition").asInt(), record.get("text").asText());
        rig.collector.flush();

        List<String> batches = rig.batches.values().stream()
                .flatMap(List::stream)
                .map(HexFormat.of()::formatHex)
                .toList();
        assertEquals(Vectors.texts(vector.get("batches")), batches);
        var manifest = rig.tallies
                .manifest(0, PARTITIONS)
                .addStreams(StreamLength.newBuilder().setEpoch(1).setLength(batches.size()));
        assertEquals(
                vector.get("manifest").asText(),
                HexFormat.of().formatHex(rig.encoder.encodeManifest(manifest.build())));
        assertEquals(vector.get("fingerprint").asText(), rig.tallies.fingerprint());
    }

    @ParameterizedTest(name = "sort: {0}")
    @ValueSource(booleans = {false, true})
    void anyRecordsComeBackInOrderAndAllMemoryIsFreed(boolean sort) {
        for (int seed = 0; seed < 60; seed++) {
            var random = new Random(seed);
            int batchBytes = List.of(1024, 20_000, 65_536, 300_000).get(seed % 4);
            Optional<Envelope> envelope = seed % 7 == 0 ? Optional.of(ZLIB) : Optional.empty();
            var options = new BatchEncoder.Options(
                    new AttemptId(0, seed), 0, Codec.values()[seed % 3], Decoding.ZSTD, batchBytes, envelope);
            long memoryBytes = random.nextInt(1, 40) * (long) batchBytes;
            var rig = new Rig(sort, options, memoryBytes);

            Map<Integer, List<String>> written = new TreeMap<>();
            for (int count = 0; count < 400; count++) {
                int partition = random.nextInt(4) * 99;
                String text = randomText(random, batchBytes);
                written.computeIfAbsent(partition, absent -> new ArrayList<>()).add(text);
                rig.write(partition, text);
            }
            rig.collector.flush();

            assertEquals(written.keySet(), rig.batches.keySet());
            for (int partition : written.keySet()) {
                assertTrue(
                        written.get(partition).equals(Decoding.records(rig.batches.get(partition), envelope)),
                        "seed " + seed);
            }
            assertTrue(rig.memory.tryUse(memoryBytes) && !rig.memory.tryUse(1), "seed " + seed);
        }
    }

    /** Mostly short, and now and then near or over a batch. Half of them compress. */
    private static String randomText(Random random, int batchBytes) {
        int length = switch (random.nextInt(40)) {
            case 0 -> batchBytes - random.nextInt(5);
            case 1 -> random.nextInt(3 * batchBytes);
            case 2 -> 0;
            default -> random.nextInt(300);
        };
        byte[] bytes = new byte[length];
        if (random.nextBoolean()) random.nextBytes(bytes);
        return new String(bytes, ISO_8859_1);
    }
}
