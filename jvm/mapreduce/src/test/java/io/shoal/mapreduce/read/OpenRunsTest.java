package io.shoal.mapreduce.read;

import static org.junit.jupiter.api.Assertions.assertEquals;

import io.shoal.mapreduce.common.Piece;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;

class OpenRunsTest {
    private final List<String> passedOn = new ArrayList<>();
    private final OpenRuns runs = new OpenRuns(
            6, (pieces, bytes) -> passedOn.add(pieces.stream().map(String::new).collect(Collectors.joining()) + bytes));

    @Test
    void keepsMapsAndTheirRunsApart() throws Exception {
        add(0, "a", Piece.GOES_ON);
        add(1, "x", Piece.GOES_ON);
        add(0, "b", Piece.ENDS_RUN);
        add(0, "a", Piece.ENDS_RUN);
        add(1, "yz", Piece.ENDS_RUN);
        assertEquals(List.of("ab2", "a1", "xyz3"), passedOn);
    }

    @Test
    void passesOnTheLongestWhenItHoldsTooMuch() throws Exception {
        add(0, "abcd", Piece.GOES_ON);
        add(1, "wxy", Piece.GOES_ON);
        add(0, "e", Piece.ENDS_RUN);
        add(1, "z", Piece.ENDS_RUN);
        assertEquals(List.of("abcd4", "e1", "wxyz4"), passedOn);
    }

    private void add(int map, String pairs, byte last) throws Exception {
        runs.add(map, ("-" + pairs + (char) last + "-").getBytes(StandardCharsets.UTF_8), 1, pairs.length() + 1);
    }
}
