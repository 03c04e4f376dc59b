package io.shoal.spark.driver;

import com.google.common.collect.MapMaker;
import io.shoal.client.Application;
import io.shoal.client.ShoalClient;
import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import io.shoal.client.Shuffle;
import io.shoal.client.Task;
import java.util.Map;
import java.util.UUID;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Shoal's application for one driver. Only the driver keeps it alive, so it expires if the driver is killed. */
final class DriverApplication {
    private static final Logger LOG = LoggerFactory.getLogger(DriverApplication.class);
    /** Each takes at most 4 of a name's 1,024 bytes. */
    private static final int MAX_NAME_CODE_POINTS = 256;

    private final ShoalClient client;
    /** Spark's own id may be the same for a restarted driver. */
    private final String id = "spark-" + UUID.randomUUID();

    private final String name;
    /** The application that made each shuffle, for as long as anything refers to the shuffle. */
    private final Map<Shuffle, Application> makers = new MapMaker().weakKeys().makeMap();

    private volatile Application application;

    DriverApplication(ShoalClient client, String sparkName) {
        this.client = client;
        int[] kept = sparkName
                .codePoints()
                .filter(point -> Character.getType(point) != Character.SURROGATE)
                .limit(MAX_NAME_CODE_POINTS)
                .toArray();
        name = kept.length == 0 ? "Spark" : new String(kept, 0, kept.length);
        application = join();
    }

    /** An application that expired, as in a long pause of the driver, is begun again. Spark reruns what it held. */
    Shuffle createShuffle(int maps, int partitions, Task task) {
        Application tried = application;
        try {
            return createIn(tried, maps, partitions, task);
        } catch (ShoalException failure) {
            if (failure.code() != Code.NOT_FOUND) throw failure;
            return createIn(replace(tried), maps, partitions, task);
        }
    }

    /** Workers go on serving what an empty master has forgotten, but nothing repairs it or counts its bytes. */
    boolean hasLost(Shuffle shuffle) {
        Application maker = makers.get(shuffle);
        return maker != application
                || maker.leaseFailure()
                        .filter(failure -> failure.code() == Code.NOT_FOUND)
                        .isPresent();
    }

    void delete() {
        try {
            application.delete();
        } catch (ShoalException failure) {
            LOG.warn("Shoal's master will remove this application's data when it expires: {}", failure.getMessage());
        }
    }

    private Shuffle createIn(Application maker, int maps, int partitions, Task task) {
        Shuffle shuffle = maker.createShuffle(maps, partitions, task);
        makers.put(shuffle, maker);
        return shuffle;
    }

    private synchronized Application replace(Application gone) {
        if (application == gone) {
            gone.close();
            application = join();
        }
        return application;
    }

    private Application join() {
        try {
            return client.joinApplication(id, name);
        } catch (ShoalException failure) {
            String advice = switch (failure.code()) {
                case UNAUTHENTICATED -> ". In Spark, the setting is spark.rss.auth.token or spark.rss.auth.token.file";
                case INVALID_CONFIG -> ". In Spark, put spark. before each key";
                default -> ". Start Shoal's master, or correct spark.rss.master.address";
            };
            throw new ShoalException(failure.code(), failure.getMessage() + advice, failure);
        }
    }
}
