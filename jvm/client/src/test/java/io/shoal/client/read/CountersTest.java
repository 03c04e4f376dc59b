package io.shoal.client.read;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.shoal.client.AttemptId;
import io.shoal.client.wire.Batch;
import io.shoal.client.wire.Limits;
import io.shoal.protocol.Fetch;
import io.shoal.protocol.ManifestReply;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.junit.jupiter.api.Test;

class CountersTest {
    private static Batch.Header batch(int partition, int number, int fragment) {
        return new Batch.Header(new AttemptId(0, 0), 0, partition, number, 0, 0, 0, fragment, 0);
    }

    private static ManifestReply answer(int partition, int attempt, int batches) {
        return ManifestReply.newBuilder()
                .addPartitions(partition)
                .addAttempts(attempt)
                .addBatches(batches)
                .build();
    }

    @Test
    void fromAnyOfferEachBatchIsTakenOnceAndInOrder() {
        for (int seed = 0; seed < 200; seed++) {
            var random = new Random(seed);
            List<ManifestReply> answers = new ArrayList<>();
            Map<List<Integer>, Integer> expected = new HashMap<>();
            for (int pair = 0; pair < 15; pair++) {
                int partition = 10 + pair % 5;
                int batches = random.nextInt(4);
                if (batches == 0) continue;
                answers.add(answer(partition, pair / 5, batches));
                if (partition < 14) expected.put(List.of(partition, pair / 5), batches);
            }
            var counters = new Counters(answers, 3, 10, 14);
            Map<List<Integer>, Integer> taken = new HashMap<>();
            for (int offers = 0, last = 0; offers < 100_000 && !counters.isDone(); offers++) {
                int partition = random.nextInt(9, 15);
                int attempt = random.nextInt(-1, 3);
                int number = random.nextInt(4);
                if (!counters.take(attempt, batch(partition, number, 0))) continue;
                assertEquals(number + 1, taken.merge(List.of(partition, attempt), 1, Integer::sum));
                assertTrue(partition >= last);
                last = partition;
            }
            assertTrue(counters.isDone());
            assertEquals(expected, taken);
        }
    }

    @Test
    void oneLargeRecordIsTakenAtATimeAndAFetchResumesWhereEachAttemptIs() {
        var counters = new Counters(List.of(answer(0, 0, 2), answer(0, 1, 3)), 2, 0, 1);
        assertTrue(counters.take(0, batch(0, 0, Batch.GOES_ON)));
        assertTrue(counters.take(1, batch(0, 0, 0)));
        assertFalse(counters.take(1, batch(0, 1, Batch.GOES_ON)));
        assertTrue(counters.take(0, batch(0, 1, Batch.CONTINUES)));
        Fetch.Builder fetch = Fetch.newBuilder();
        counters.addStarts(fetch);
        assertEquals(List.of(0, 1), fetch.getStartAttemptsList());
        assertEquals(List.of(2, 1), fetch.getStartNumbersList());
        assertTrue(counters.take(1, batch(0, 1, Batch.GOES_ON)));
    }

    @Test
    void theLastAttemptAndTheLastPartitionOfARangeFit() {
        int attempt = Limits.MAX_MAPS - 1;
        var counters = new Counters(List.of(answer(8191, attempt, 1), answer(4096, 0, 1)), attempt + 1, 4096, 8192);
        assertTrue(counters.take(0, batch(4096, 0, 0)));
        assertTrue(counters.take(attempt, batch(8191, 0, 0)));
        assertTrue(counters.isDone());
    }
}
