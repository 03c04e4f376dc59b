package io.shoal.client.settings;

import static com.google.common.collect.ImmutableList.toImmutableList;

import com.google.common.collect.ImmutableMap;
import java.math.BigDecimal;
import java.math.RoundingMode;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * How the text of a setting becomes a value.
 *
 * @param expected completes "expected ..."
 */
record ValueType<T>(String expected, Function<String, Optional<T>> parser) {
    private static final Pattern QUANTITY = Pattern.compile("(\\d+(?:\\.\\d+)?)\\s*([a-z]*)");
    private static final Map<String, Long> SIZE_UNITS = ImmutableMap.of(
            "ti?b?", 1L << 40, "gi?b?", 1L << 30, "mi?b?", 1L << 20, "ki?b?", 1L << 10, "|b|bytes?", 1L);
    private static final Map<String, Long> DURATION_UNITS = ImmutableMap.of(
            "d|days?", 86_400_000L,
            "h|hrs?|hours?", 3_600_000L,
            "m|mins?|minutes?", 60_000L,
            "s|secs?|seconds?", 1000L,
            "ms|millis(econds?)?", 1L);
    private static final Duration LONGEST = Duration.ofDays(24);

    static final ValueType<Boolean> FLAG = new ValueType<>(
            "true or false",
            text -> Optional.of(text)
                    .filter(one -> one.matches("(?i)true|false"))
                    .map(Boolean::parseBoolean));

    static final ValueType<String> TEXT = new ValueType<>("text", Optional::of);

    static ValueType<Long> size(String min, String max) {
        long least = quantity(min, SIZE_UNITS).get();
        long most = quantity(max, SIZE_UNITS).get();
        return new ValueType<>(
                "a size from " + min + " to " + max,
                text -> quantity(text, SIZE_UNITS).filter(bytes -> bytes >= least && bytes <= most));
    }

    static ValueType<Duration> duration(long minMs) {
        return new ValueType<>(
                "a duration with a unit, from " + minMs + "ms to " + LONGEST.toDays() + "d",
                text -> quantity(text, DURATION_UNITS)
                        .filter(ms -> ms >= minMs && ms <= LONGEST.toMillis())
                        .map(Duration::ofMillis));
    }

    static ValueType<Integer> integer(int min, int max) {
        return new ValueType<>(
                "a whole number from " + min + " to " + max,
                text -> Optional.of(text)
                        .filter(one -> one.matches("[+-]?\\d{1,18}"))
                        .map(Long::parseLong)
                        .filter(value -> value >= min && value <= max)
                        .map(Long::intValue));
    }

    static <E extends Enum<E>> ValueType<E> oneOf(E[] choices) {
        List<String> names = Arrays.stream(choices)
                .map(one -> one.name().toLowerCase(Locale.ROOT))
                .collect(toImmutableList());
        return new ValueType<>(
                "one of " + String.join(", ", names),
                text -> Arrays.stream(choices)
                        .filter(one -> one.name().equalsIgnoreCase(text))
                        .findFirst());
    }

    private static Optional<Long> quantity(String text, Map<String, Long> units) {
        Matcher match = QUANTITY.matcher(text.toLowerCase(Locale.ROOT));
        if (!match.matches()) return Optional.empty();
        var number = new BigDecimal(match.group(1));
        String unit = match.group(2);
        if (unit.isEmpty() && number.signum() == 0) return Optional.of(0L);
        return units.entrySet().stream()
                .filter(entry -> unit.matches(entry.getKey()))
                .map(Map.Entry::getValue)
                // "1.024" bytes is someone's thousands separator, not a fraction of a byte.
                .filter(factor -> factor > 1 || number.scale() == 0)
                .map(factor -> number.multiply(BigDecimal.valueOf(factor)).setScale(0, RoundingMode.HALF_UP))
                .map(value -> value.min(BigDecimal.valueOf(Long.MAX_VALUE)).longValue())
                .findFirst();
    }
}
