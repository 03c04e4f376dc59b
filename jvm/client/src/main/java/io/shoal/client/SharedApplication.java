package io.shoal.client;

import io.shoal.client.session.Session;
import io.shoal.client.settings.Keys;
import io.shoal.client.settings.Settings;
import io.shoal.client.wire.Limits;
import io.shoal.protocol.CreateShuffleRequest;
import io.shoal.protocol.MasterGrpc;
import io.shoal.protocol.OpenShuffleReply;
import io.shoal.protocol.ShuffleOrigin;
import java.util.UUID;

/** An application as any of its processes may use it, for an engine in which only tasks know a shuffle's shape. */
public final class SharedApplication {
    private final Session session;
    private final String key;
    private final CodecNegotiation codecs;

    SharedApplication(Session session, String key) {
        this.session = session;
        this.key = key;
        codecs = new CodecNegotiation(session.settings().get(Keys.CODEC));
    }

    /** Finds the shuffle of this name, or creates it. Every caller must give the same numbers. */
    public Shuffle namedShuffle(String name, int maps, int partitions, Task task, ShuffleSource source) {
        Limits.checkName("name", name);
        return create(CreateShuffleRequest.newBuilder().setName(name), maps, partitions, task, source);
    }

    /** Makes the handle of one of its shuffles from the {@link Shuffle#id}, which is no secret. */
    public String handleOf(String id) {
        return Shuffle.handleOf(id, session);
    }

    Shuffle create(CreateShuffleRequest.Builder request, int maps, int partitions, Task task, ShuffleSource source) {
        Limits.required("source", source);
        Limits.check("maps", maps, 0, Limits.MAX_MAPS);
        Limits.check("partitions", partitions, 1, Limits.MAX_PARTITIONS);
        Settings settings = session.settings();
        request.setApplication(key)
                .setToken(UUID.randomUUID().toString())
                .setMaps(maps)
                .setOrigin(ShuffleOrigin.newBuilder()
                        .setStage(Limits.fitName(source.stage()))
                        .setCallSite(Limits.fitName(source.callSite())))
                .setPartitions(partitions)
                .setCopies(settings.get(Keys.REPLICATE) ? 2 : 1)
                .setMinCopies(settings.get(Keys.MIN_COPIES))
                .mergeFrom(codecs.offer());
        OpenShuffleReply opened = session.place(MasterGrpc.getCreateShuffleMethod(), request.build(), task);
        codecs.answered(opened.getShape());
        return new Shuffle(session, opened);
    }
}
