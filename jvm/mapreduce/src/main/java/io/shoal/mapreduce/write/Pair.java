package io.shoal.mapreduce.write;

import java.io.DataOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import org.apache.hadoop.io.serializer.SerializationFactory;
import org.apache.hadoop.io.serializer.Serializer;
import org.apache.hadoop.mapred.JobConf;

/** Serializes one key and value at a time, side by side, with the job's serializers. */
final class Pair<K, V> {
    private final Bytes bytes = new Bytes();
    private final Class<K> keyClass;
    private final Class<V> valueClass;
    private final Serializer<K> keys;
    private final Serializer<V> values;
    private int keyLength;

    @SuppressWarnings("unchecked") // A job's configuration has no type parameters.
    Pair(JobConf conf) throws IOException {
        keyClass = (Class<K>) conf.getMapOutputKeyClass();
        valueClass = (Class<V>) conf.getMapOutputValueClass();
        var serializations = new SerializationFactory(conf);
        var out = new DataOutputStream(bytes);
        keys = open(serializations, keyClass, out);
        values = open(serializations, valueClass, out);
    }

    void set(K key, V value) throws IOException {
        checkClass("key", key, keyClass);
        checkClass("value", value, valueClass);
        bytes.clear();
        keys.serialize(key);
        keyLength = bytes.length();
        values.serialize(value);
    }

    byte[] array() {
        return bytes.array();
    }

    int keyLength() {
        return keyLength;
    }

    int length() {
        return bytes.length();
    }

    private static <T> Serializer<T> open(SerializationFactory serializations, Class<T> type, OutputStream out)
            throws IOException {
        Serializer<T> serializer = serializations.getSerializer(type);
        if (serializer == null) throw new IOException("io.serializations has nothing for " + type.getName());
        serializer.open(out);
        return serializer;
    }

    private static void checkClass(String part, Object given, Class<?> declared) throws IOException {
        if (given.getClass() != declared)
            throw new IOException(
                    "the map wrote a " + part + " of " + given.getClass() + ", but the job declares " + declared);
    }
}
