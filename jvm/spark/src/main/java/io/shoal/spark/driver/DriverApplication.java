package io.shoal.spark.driver;

import com.google.common.collect.ConcurrentHashMultiset;
import com.google.common.collect.MapMaker;
import com.google.common.collect.Multiset;
import io.shoal.client.Application;
import io.shoal.client.FallbackCause;
import io.shoal.client.Origin;
import io.shoal.client.ShoalClient;
import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import io.shoal.client.Shuffle;
import io.shoal.client.ShuffleSource;
import io.shoal.client.Task;
import io.shoal.client.wire.Limits;
import io.shoal.spark.common.Shape;
import io.shoal.spark.settings.SparkVersions;
import java.util.Map;
import java.util.Optional;
import java.util.UUID;
import org.apache.spark.SparkConf;
import org.apache.spark.util.Utils;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Shoal's application for one driver. Only the driver keeps it alive, so it expires if the driver is killed. */
final class DriverApplication {
    private static final Logger LOG = LoggerFactory.getLogger(DriverApplication.class);

    private final ShoalClient client;
    private final SparkConf conf;
    /** Spark's own id may be the same for a restarted driver. */
    private final String id = "spark-" + UUID.randomUUID();

    private final String user = Utils.getCurrentUserName();
    /** The application that made each shuffle, for as long as anything refers to the shuffle. */
    private final Map<Shuffle, Application> makers = new MapMaker().weakKeys().makeMap();

    private final Multiset<FallbackCause> uncounted = ConcurrentHashMultiset.create();
    /** It is null until a join succeeds. */
    private volatile Application application;

    private volatile ShoalException joinFailure;
    private volatile Origin toldOrigin;

    DriverApplication(ShoalClient client, SparkConf conf) {
        this.client = client;
        this.conf = conf;
    }

    synchronized Application join() {
        if (application != null) return application;
        String name = Limits.fitName(conf.get("spark.app.name", ""));
        try {
            toldOrigin = origin();
            application = client.joinApplication(id, name.isEmpty() ? "Spark" : name, toldOrigin);
        } catch (ShoalException failure) {
            joinFailure = new ShoalException(failure.code(), failure.getMessage() + adviceFor(failure), failure);
            throw joinFailure;
        }
        String console = application.consoleUrl();
        LOG.info(
                "Shuffles go to Shoal at {}, as the application {}{}",
                client.masterAddresses(),
                id,
                console.isEmpty() ? "" : ": " + console);
        return application;
    }

    /** Joins if the master was away, and tells it what it does not know yet. It may wait for the master. */
    void catchUp() {
        if (application == null && !isOut(joinFailure)) return;
        try {
            Application joined = join();
            passOnCounts(joined);
            Origin origin = origin();
            // A join would begin an application that has expired anew.
            if (origin.equals(toldOrigin) || joined.leaseFailure().isPresent()) return;
            joined.setOrigin(origin);
            toldOrigin = origin;
        } catch (ShoalException failure) {
            LOG.debug("A call to Shoal's master failed", failure);
        }
    }

    /** Gives the failure of the latest try to reach the master, if there was none to answer it. */
    Optional<ShoalException> outage() {
        Application joined = application;
        return (joined == null ? Optional.ofNullable(joinFailure) : joined.leaseFailure())
                .filter(DriverApplication::isOut);
    }

    /** An application that expired, as in a long pause of the driver, is begun again. Spark reruns what it held. */
    Shuffle createShuffle(Shape shape, ShuffleSource source, Task task) {
        Application tried = join();
        try {
            return createIn(tried, shape, source, task);
        } catch (ShoalException failure) {
            if (failure.code() != Code.NOT_FOUND) throw failure;
            return createIn(replace(tried), shape, source, task);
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

    void countFallback(FallbackCause cause) {
        uncounted.add(cause);
    }

    void delete(boolean masterIsAway) {
        Application joined = application;
        if (joined == null) return;
        joined.close();
        if (masterIsAway) return;
        passOnCounts(joined);
        try {
            joined.delete();
        } catch (ShoalException failure) {
            LOG.warn("Shoal's master will remove this application's data when it expires: {}", failure.getMessage());
        }
    }

    private Shuffle createIn(Application maker, Shape shape, ShuffleSource source, Task task) {
        // An empty RDD's partitioner may have no partitions.
        Shuffle shuffle = maker.createShuffle(shape.maps(), Math.max(1, shape.partitions()), task, source);
        makers.put(shuffle, maker);
        return shuffle;
    }

    private synchronized Application replace(Application gone) {
        if (application == gone) {
            gone.close();
            joinFailure = null;
            application = null;
        }
        return join();
    }

    private void passOnCounts(Application joined) {
        for (FallbackCause cause : FallbackCause.values()) while (uncounted.remove(cause)) joined.countFallback(cause);
    }

    /** Spark sets its id only after it has made the shuffle manager. */
    private Origin origin() {
        return new Origin("Spark " + SparkVersions.current(), conf.get("spark.app.id", ""), user);
    }

    private static boolean isOut(ShoalException failure) {
        return failure != null && failure.code() == Code.UNAVAILABLE;
    }

    private static String adviceFor(ShoalException failure) {
        return switch (failure.code()) {
            case UNAUTHENTICATED ->
                ". In Spark, credentials are set by spark.rss.auth.token, spark.rss.auth.token.file and spark.rss.tls.*";
            case INVALID_CONFIG -> ". In Spark, put spark. before each key";
            case UNAVAILABLE -> ". Start Shoal's master, or correct spark.rss.master.address";
            default -> "";
        };
    }
}
