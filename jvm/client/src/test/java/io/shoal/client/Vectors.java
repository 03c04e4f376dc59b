package io.shoal.client;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.HexFormat;
import java.util.List;

/** The values that the TypeScript SDK's tests check too. */
public final class Vectors {
    public static final JsonNode CODECS = load("codecs.json");
    public static final JsonNode SETTINGS = load("settings.json");

    private Vectors() {}

    public static byte[] bytes(JsonNode hex) {
        return HexFormat.of().parseHex(hex.asText());
    }

    public static List<String> texts(JsonNode array) {
        return array.valueStream().map(JsonNode::asText).toList();
    }

    private static JsonNode load(String name) {
        try {
            return new ObjectMapper().readTree(new File("../../test/vectors", name));
        } catch (IOException failure) {
            throw new UncheckedIOException(failure);
        }
    }
}
