package io.shoal.spark.common;

import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.reflect.Array;
import java.lang.reflect.Constructor;
import java.lang.reflect.Field;
import java.util.Arrays;
import java.util.Map;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.TaskContext;
import org.apache.spark.scheduler.MapStatus;
import org.apache.spark.scheduler.dynalloc.ExecutorMonitor;
import org.apache.spark.serializer.Serializer;
import org.apache.spark.sql.execution.UnsafeRowSerializer;
import org.apache.spark.sql.execution.metric.SQLMetric;
import org.apache.spark.storage.BlockManagerId;
import org.apache.spark.unsafe.Platform;
import org.apache.spark.util.collection.ExternalSorter;
import scala.Option;
import scala.collection.Iterator;
import scala.collection.JavaConverters;

/** The few calls that differ between Spark versions, or that Spark keeps private. All reflection is here. */
public final class SparkApi {
    private static final Object[] NO_CHECKSUMS = {};
    /** Spark has row checksums from 4.1 on. Before that, this and the handles for them are null. */
    private static final Class<?> CHECKSUM = findClass("org.apache.spark.shuffle.checksum.RowBasedChecksum");

    private static final MethodHandle CHECKSUMS_OF = findForChecksums(ShuffleDependency.class, "rowBasedChecksums");
    private static final MethodHandle UPDATE = findForChecksums(CHECKSUM, "update");
    private static final MethodHandle AGGREGATE = findForChecksums(CHECKSUM, "getAggregatedChecksumValue");
    private static final MethodHandle NEW_STATUS = find(MapStatus.class, "apply");

    private SparkApi() {}

    /** One for each partition, or none. */
    public static Object[] rowChecksums(ShuffleDependency<?, ?, ?> dependency) {
        return CHECKSUM == null ? NO_CHECKSUMS : (Object[]) invoke(CHECKSUMS_OF, dependency);
    }

    public static void updateChecksum(Object checksum, Object key, Object value) {
        try {
            UPDATE.invoke(checksum, key, value);
        } catch (Throwable failure) {
            throw rethrow(failure);
        }
    }

    public static MapStatus mapStatus(BlockManagerId location, long[] sizes, long mapId, Object[] rowChecksums) {
        if (CHECKSUM == null) return (MapStatus) invoke(NEW_STATUS, location, sizes, mapId);
        return (MapStatus) invoke(NEW_STATUS, location, sizes, mapId, invoke(AGGREGATE, (Object) rowChecksums));
    }

    /** Sorts by the dependency's key ordering, and does nothing else. */
    @SuppressWarnings("unchecked")
    public static <K, C> ExternalSorter<K, C, C> newSorter(TaskContext context, ShuffleDependency<K, ?, C> dependency) {
        Object[] arguments = {
            context,
            Option.empty(),
            Option.empty(),
            dependency.keyOrdering(),
            dependency.serializer(),
            CHECKSUM == null ? null : Array.newInstance(CHECKSUM, 0)
        };
        Constructor<?> constructor = ExternalSorter.class.getConstructors()[0];
        try {
            return (ExternalSorter<K, C, C>)
                    constructor.newInstance(Arrays.copyOf(arguments, constructor.getParameterCount()));
        } catch (ReflectiveOperationException failure) {
            throw rethrow(failure);
        }
    }

    /** The class is compared by name, since an application without SQL may lack it. */
    public static boolean writesRows(Serializer serializer) {
        return serializer.getClass().getName().equals("org.apache.spark.sql.execution.UnsafeRowSerializer");
    }

    /** The "data size" of an exchange, on which adaptive execution plans. It may be null. */
    public static SQLMetric dataSizeOf(Serializer serializer) {
        return (SQLMetric) fieldOf(UnsafeRowSerializer.class, "dataSize", serializer);
    }

    /** Gives the monitor's own table, from the id of each stage whose executors it keeps to the id of its shuffle. */
    @SuppressWarnings("unchecked")
    public static Map<Integer, Integer> trackedStages(ExecutorMonitor monitor) {
        return JavaConverters.mutableMapAsJavaMap((scala.collection.mutable.Map<Integer, Integer>)
                fieldOf(ExecutorMonitor.class, "stageToShuffleID", monitor));
    }

    // Scala 2.13 deprecates these converters, but they are the only ones that it shares with 2.12.

    public static <T> Iterator<T> toScala(java.util.Iterator<T> items) {
        return JavaConverters.asScalaIterator(items);
    }

    public static <T> java.util.Iterator<T> toJava(Iterator<T> items) {
        return JavaConverters.asJavaIterator(items);
    }

    /** Scala has no checked exceptions, and Spark expects its own unwrapped. */
    public static RuntimeException rethrow(Throwable failure) {
        Platform.throwException(failure);
        return new IllegalStateException(failure);
    }

    private static Object fieldOf(Class<?> owner, String name, Object instance) {
        try {
            Field field = owner.getDeclaredField(name);
            field.setAccessible(true);
            return field.get(instance);
        } catch (ReflectiveOperationException failure) {
            throw rethrow(failure);
        }
    }

    private static Object invoke(MethodHandle method, Object... arguments) {
        try {
            return method.invokeWithArguments(arguments);
        } catch (Throwable failure) {
            throw rethrow(failure);
        }
    }

    private static Class<?> findClass(String name) {
        try {
            return Class.forName(name, false, MapStatus.class.getClassLoader());
        } catch (ClassNotFoundException absent) {
            return null;
        }
    }

    private static MethodHandle findForChecksums(Class<?> owner, String name) {
        return CHECKSUM == null ? null : find(owner, name);
    }

    private static MethodHandle find(Class<?> owner, String name) {
        try {
            return MethodHandles.publicLookup()
                    .unreflect(Arrays.stream(owner.getDeclaredMethods())
                            .filter(method -> method.getName().equals(name))
                            .findFirst()
                            .orElseThrow(() -> new NoSuchMethodException(owner.getName() + "." + name)));
        } catch (ReflectiveOperationException failure) {
            throw new IllegalStateException("Shoal does not support this version of Spark", failure);
        }
    }
}
