package io.shoal.mapreduce.write;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.hadoop.io.RawComparator;
import org.apache.hadoop.util.IndexedSortable;
import org.apache.hadoop.util.IndexedSorter;
import org.apache.hadoop.util.Progressable;

/**
 * Pairs that wait to be sorted. Each has an entry of 63 bits: its partition, the start of its key, and its number. So a
 * sort of plain numbers does most of the work, and the job's comparator orders only those that tie.
 */
final class SortBuffer implements IndexedSortable {
    private static final int NUMBER_BITS = 23;
    private static final int MAX_PAIRS = 1 << NUMBER_BITS;
    private static final int PAGE_BITS = 18;
    private static final int PAGE_BYTES = 1 << PAGE_BITS;
    /** These are a pair's address, the length of its key, and its whole length. */
    private static final int FIELDS = 3;

    private static final int INDEX_BYTES = Long.BYTES + FIELDS * Integer.BYTES;

    private final long limitBytes;
    private final int partitionShift;
    private final RawComparator<?> comparator;
    private final KeyPrefix prefix;
    private final IndexedSorter sorter;
    private final List<byte[]> pages = new ArrayList<>();
    private long[] entries;
    private int[] fields;
    private byte[] page;
    private int filled;
    private int size;
    private long usedBytes;

    SortBuffer(long limitBytes, int partitions, RawComparator<?> comparator, IndexedSorter sorter) {
        this.limitBytes = limitBytes;
        this.comparator = comparator;
        this.sorter = sorter;
        prefix = KeyPrefix.of(comparator);
        partitionShift = Long.numberOfLeadingZeros(partitions - 1) - 1;
        clear();
    }

    /** Gives false if there is no room for it. */
    boolean add(int partition, byte[] pair, int keyLength, int length) {
        if (size == entries.length && !growIndex()) return false;
        if (length >= page.length - filled && !addPage(Math.max(PAGE_BYTES, length + 1))) return false;
        System.arraycopy(pair, 0, page, filled, length);
        fields[FIELDS * size] = pages.size() - 1 << PAGE_BITS | filled;
        fields[FIELDS * size + 1] = keyLength;
        fields[FIELDS * size + 2] = length;
        long start = prefix.read(pair, keyLength) >>> Long.SIZE - partitionShift;
        entries[size] = (long) partition << partitionShift | start & -MAX_PAIRS | size;
        filled += length;
        size++;
        return true;
    }

    void sort(Progressable progress) {
        Arrays.sort(entries, 0, size);
        for (int from = 0, to; from < size; from = to) {
            to = endOfEqual(from, NUMBER_BITS);
            if (to - from > 1) sorter.sort(this, from, to, progress);
        }
    }

    int size() {
        return size;
    }

    int partition(int position) {
        return (int) (entries[position] >>> partitionShift);
    }

    int endOfPartition(int position) {
        return endOfEqual(position, partitionShift);
    }

    byte[] array(int position) {
        return pages.get(field(position, 0) >>> PAGE_BITS);
    }

    int offset(int position) {
        return field(position, 0) & PAGE_BYTES - 1;
    }

    int keyLength(int position) {
        return field(position, 1);
    }

    int length(int position) {
        return field(position, 2);
    }

    /** Keeps no memory, since the next pairs may need it split otherwise between pages and index. */
    void clear() {
        pages.clear();
        page = new byte[0];
        entries = new long[0];
        fields = new int[0];
        filled = 0;
        size = 0;
        usedBytes = 0;
    }

    @Override
    public int compare(int one, int other) {
        return comparator.compare(
                array(one), offset(one), keyLength(one), array(other), offset(other), keyLength(other));
    }

    @Override
    public void swap(int one, int other) {
        long entry = entries[one];
        entries[one] = entries[other];
        entries[other] = entry;
    }

    private int field(int position, int field) {
        return fields[FIELDS * ((int) entries[position] & MAX_PAIRS - 1) + field];
    }

    private int endOfEqual(int from, int ignoredBits) {
        int to = from + 1;
        while (to < size && (entries[to] ^ entries[from]) >>> ignoredBits == 0) to++;
        return to;
    }

    private boolean growIndex() {
        // The new entries must leave room for their pairs, which are taken to be like the earlier ones.
        long bytesPerPair = Math.max(INDEX_BYTES, usedBytes / Math.max(size, 1));
        long affordable = (limitBytes - usedBytes) / (size < 4096 ? INDEX_BYTES : bytesPerPair);
        int added = (int) Math.min(Math.min(Math.max(size, 1024), MAX_PAIRS - size), affordable);
        if (added <= size / 16) return false;
        entries = Arrays.copyOf(entries, size + added);
        fields = Arrays.copyOf(fields, FIELDS * (size + added));
        usedBytes += (long) added * INDEX_BYTES;
        return true;
    }

    private boolean addPage(int bytes) {
        if (usedBytes + bytes > limitBytes) return false;
        page = new byte[bytes];
        pages.add(page);
        filled = 0;
        usedBytes += bytes;
        return true;
    }
}
