package io.shoal.client.read;

import static io.shoal.client.Vectors.CODECS;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;

import com.fasterxml.jackson.databind.JsonNode;
import io.shoal.client.AttemptId;
import io.shoal.client.ShoalException;
import io.shoal.client.Vectors;
import io.shoal.client.wire.Batch;
import java.util.Comparator;
import java.util.HexFormat;
import java.util.List;
import java.util.Optional;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class RecordDecoderTest {
    @Test
    void sharedBatchesGiveTheirRecords() {
        List<String> expected = CODECS.at("/attempt/records")
                .valueStream()
                .sorted(Comparator.comparing(record -> record.get("partition").asInt()))
                .map(record -> record.get("text").asText())
                .toList();
        List<byte[]> batches =
                CODECS.at("/attempt/batches").valueStream().map(Vectors::bytes).toList();
        assertEquals(expected, Decoding.records(batches, Optional.empty()));
        assertEquals(
                List.of(CODECS.at("/lz4/text").asText()),
                Decoding.records(List.of(Vectors.bytes(CODECS.at("/lz4/batch"))), Optional.empty()));
    }

    @Test
    void sharedZstdBatchesGiveTheirRecordsOrAreRefused() {
        for (JsonNode vector : CODECS.at("/zstd/refused")) {
            String what = vector.get("what").asText();
            ShoalException refusal = assertThrows(ShoalException.class, () -> recordsOf(vector), what);
            assertEquals(ShoalException.Code.UNSUPPORTED, refusal.code(), what);
        }
        // These use the context that the others have failed in.
        for (JsonNode vector : CODECS.at("/zstd/accepted")) {
            String text = vector.get("text").asText().repeat(vector.get("times").asInt());
            assertEquals(List.of(text), recordsOf(vector), vector.get("what").asText());
        }
    }

    private static List<String> recordsOf(JsonNode vector) {
        return Decoding.records(List.of(Vectors.bytes(vector.get("batch"))), Optional.empty());
    }

    @ParameterizedTest(name = "{0}")
    @CsvSource({
        "a record past the end, 0561, 2, 0, 0, 0",
        "a length that never ends, ffffffffff01, 6, 0, 0, 0",
        "a fragment with no start, 61, 1, 0, 1, 0",
        "a fragment larger than its record, 016161, 3, 0, 2, 0",
        "a record over the limit, ffffffff0761, 6, 0, 2, 0",
        "a damaged block, ff00, 9, 1, 0, 0",
        "a block shorter than claimed, 200161, 9, 1, 0, 0",
        "a raw length over the limit, 200161, 2000000000, 1, 0, 0",
        "a payload that has lost its last record, 0161, 4, 0, 0, 0",
        "an unknown codec, 0161, 2, 9, 0, 0",
        "the envelope of another engine, 0161, 2, 0, 0, 1"
    })
    void aMalformedBatchIsRefused(String what, String hex, int rawLength, int codec, int fragment, int kind) {
        byte[] payload = HexFormat.of().parseHex(hex);
        var header = new Batch.Header(new AttemptId(0, 0), 0, 0, 0, 1, rawLength, codec, fragment, kind);
        List<byte[]> batches = List.of(new Batch(header, payload, 0, payload.length).encode());
        ShoalException refusal = assertThrows(ShoalException.class, () -> Decoding.records(batches, Optional.empty()));
        assertEquals(ShoalException.Code.UNSUPPORTED, refusal.code());
    }
}
