package io.shoal.client.write;

import com.google.common.io.BaseEncoding;
import io.shoal.protocol.HeavyKey;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.Collectors;

/** Finds an attempt's heaviest keys in bounded memory: a Misra-Gries summary of a sample of its rows. */
final class KeySketch {
    private record Name(int partition, String key) {}

    private static final class Counter {
        long rows;
        long samples;
    }

    /** A table with this many keys takes the median count off each, which frees at least half of it. */
    private static final int CAPACITY = 512;
    /** The mean gap between samples grows by one with each this many rows, up to a limit. */
    private static final int ROWS_PER_STEP = 1024;

    private static final int MAX_MEAN_GAP = 64;
    private static final int MAX_KEYS = 16;
    private static final int MAX_CHARACTERS = 100;

    private final Map<Name, Counter> counters = new HashMap<>();
    /** Gaps vary so that input with a period is sampled fairly. A fixed seed makes a rerun report the same. */
    private final Random random = new Random(1);

    private long seen;
    private int gap = 1;
    private int untilSample = 1;

    void count(int partition, Object key) {
        if (--untilSample > 0) return;
        Counter counter = counters.computeIfAbsent(new Name(partition, shorten(textOf(key))), name -> new Counter());
        counter.rows += gap;
        counter.samples++;
        if (counters.size() >= CAPACITY) makeRoom();

        seen += gap;
        int meanGap = (int) Math.min(MAX_MEAN_GAP, 1 + seen / ROWS_PER_STEP);
        gap = 1 + random.nextInt(2 * meanGap - 1);
        untilSample = gap;
    }

    /** A key that was sampled once may have occurred once, so it is left out. */
    List<HeavyKey> heaviest() {
        return counters.entrySet().stream()
                .filter(entry -> entry.getValue().samples > 1)
                .map(entry -> HeavyKey.newBuilder()
                        .setPartition(entry.getKey().partition())
                        .setKey(entry.getKey().key())
                        .setRecords(entry.getValue().rows)
                        .build())
                .sorted(Comparator.comparingLong(HeavyKey::getRecords).reversed())
                .limit(MAX_KEYS)
                .collect(Collectors.toList());
    }

    private void makeRoom() {
        long median = counters.values().stream()
                .mapToLong(counter -> counter.rows)
                .sorted()
                .toArray()[CAPACITY / 2];
        counters.values().forEach(counter -> counter.rows -= median);
        counters.values().removeIf(counter -> counter.rows <= 0);
    }

    private static String textOf(Object key) {
        if (key instanceof byte[] bytes) {
            return "0x" + BaseEncoding.base16().lowerCase().encode(bytes, 0, Math.min(bytes.length, MAX_CHARACTERS));
        }
        try {
            return key instanceof Object[] parts ? Arrays.deepToString(parts) : "" + key;
        } catch (RuntimeException failure) {
            // A job that works without the report must work with it.
            return key.getClass().getName();
        }
    }

    private static String shorten(String text) {
        if (text.length() <= MAX_CHARACTERS) return text;
        int end = MAX_CHARACTERS - 1;
        return text.substring(0, Character.isHighSurrogate(text.charAt(end - 1)) ? end - 1 : end) + "…";
    }
}
