package io.shoal.it.rdd;

import java.io.Serializable;

/** A class that only the application's jar has, so a reader must use the task's class loader. */
final class Key implements Serializable, Comparable<Key> {
    private static final long serialVersionUID = 1;

    final long id;

    Key(long id) {
        this.id = id;
    }

    @Override
    public int compareTo(Key other) {
        return Long.compare(id, other.id);
    }

    @Override
    public boolean equals(Object other) {
        return other instanceof Key key && key.id == id;
    }

    @Override
    public int hashCode() {
        return Long.hashCode(id);
    }
}
