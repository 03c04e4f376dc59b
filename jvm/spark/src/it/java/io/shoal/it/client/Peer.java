package io.shoal.it.client;

import com.fasterxml.jackson.core.type.TypeReference;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.shoal.client.AttemptId;
import io.shoal.client.DataLostException;
import io.shoal.client.ShoalClient;
import io.shoal.client.ShoalException;
import io.shoal.client.Shuffle;
import io.shoal.client.Task;
import io.shoal.client.Writer;
import java.io.IOException;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.UUID;

/** The Java client with no engine, doing one step for each line of JSON on standard input. */
public final class Peer {
    private static final ObjectMapper JSON = new ObjectMapper();

    private ShoalClient client;
    private Shuffle shuffle;
    private Dataset data;
    private Writer writer;
    private int map;
    private List<AttemptId> winners;
    private Dataset.Check check;

    private Peer() {}

    public static void main(String[] args) throws IOException {
        var peer = new Peer();
        for (Iterator<JsonNode> steps = JSON.readerFor(JsonNode.class).readValues(System.in); steps.hasNext(); ) {
            System.out.println(JSON.writeValueAsString(peer.answer(steps.next())));
        }
    }

    private Map<String, Object> answer(JsonNode step) {
        try {
            return Map.of("value", run(step));
        } catch (DataLostException loss) {
            List<Integer> maps =
                    loss.attempts().stream().map(winners::indexOf).sorted().toList();
            return Map.of("error", Map.of("code", loss.code(), "maps", maps));
        } catch (ShoalException failure) {
            return Map.of("error", Map.of("code", failure.code(), "message", failure.getMessage()));
        }
    }

    private Object run(JsonNode step) {
        switch (step.get("do").asText()) {
            case "pid" -> {
                return ProcessHandle.current().pid();
            }
            case "open" -> open(step);
            case "begin" -> {
                map = step.get("map").asInt();
                UUID id = UUID.randomUUID();
                var attempt = new AttemptId(id.getMostSignificantBits(), id.getLeastSignificantBits());
                writer = shuffle.writer(map, attempt, 8 << 20, Task.NONE);
            }
            case "write" -> {
                data.write(
                        writer, map, step.path("from").asInt(0), step.path("to").asInt(data.records()));
                writer.spill();
            }
            case "commit" -> {
                return writer.commit(step.path("allowChange").asBoolean());
            }
            case "pin" -> {
                winners = shuffle.awaitWinners();
                check = data.new Check(shuffle.reader(winners, 0, data.partitions(), Task.NONE));
            }
            case "read" -> {
                return check.read(step.path("limit").asInt(Integer.MAX_VALUE));
            }
            default -> throw new IllegalArgumentException(step.toString());
        }
        return shuffle.id();
    }

    private void open(JsonNode step) {
        if (client != null) client.close();
        client = new ShoalClient(JSON.convertValue(step.get("config"), new TypeReference<Map<String, String>>() {}));
        data = JSON.convertValue(step.get("data"), Dataset.class);
        shuffle = step.has("id")
                ? client.openShuffle(step.get("id").asText())
                : client.joinApplication(UUID.randomUUID().toString(), "java")
                        .createShuffle(data.maps(), data.partitions());
    }
}
