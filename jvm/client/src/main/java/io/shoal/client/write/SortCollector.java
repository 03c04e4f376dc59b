package io.shoal.client.write;

import io.shoal.client.net.SpareArrays;
import io.shoal.client.wire.RecordLength;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** Records in pages, in order of arrival, each after its partition and length. A flush orders them by counting. */
final class SortCollector extends Collector {
    /** A record's address is its page's number, and then this many bits of offset. */
    private static final int OFFSET_BITS = 17;

    private static final int PAGE_BYTES = 1 << OFFSET_BITS;
    private static final int MAX_PAGES = 1 << (Integer.SIZE - 1 - OFFSET_BITS);
    /** What each record needs during a flush. */
    private static final int ADDRESS_BYTES = Integer.BYTES;

    private static final class Page {
        final byte[] bytes;
        int filled;

        Page(byte[] bytes) {
            this.bytes = bytes;
        }
    }

    private final List<Page> pages = new ArrayList<>();
    private final int[] counts;
    private Page open;
    private int records;

    SortCollector(BatchEncoder encoder, MemoryBudget memory, SpareArrays spares) {
        super(encoder, memory, spares);
        counts = new int[encoder.partitions()];
    }

    @Override
    boolean add(int partition, byte[] record, int offset, int length) {
        if (length > encoder.batchBytes() && counts[partition] == 0) {
            encoder.encodeAlone(partition, record, offset, length);
            return true;
        }
        int size = RecordLength.size(partition) + RecordLength.size(length) + length;
        // A page that was made for one large record takes no other, whose offset might not fit an address.
        if ((open == null || open.filled + size > PAGE_BYTES) && !openPage(size)) return false;
        if (!memory.tryUse(ADDRESS_BYTES)) return false;
        int at = RecordLength.write(open.bytes, RecordLength.write(open.bytes, open.filled, partition), length);
        System.arraycopy(record, offset, open.bytes, at, length);
        open.filled = at + length;
        counts[partition]++;
        records++;
        return true;
    }

    @Override
    void flush() {
        if (records > 0) {
            int[] addresses = addressesByPartition();
            byte[] batch = spares.take(encoder.batchBytes());
            for (int partition = 0, from = 0; partition < counts.length; from = counts[partition++]) {
                if (from < counts[partition]) encodePartition(partition, addresses, from, batch);
            }
            spares.give(batch);
            Arrays.fill(counts, 0);
        }
        for (Page page : pages) {
            memory.free(page.bytes.length);
            if (page.bytes.length == PAGE_BYTES) spares.give(page.bytes);
        }
        memory.free((long) records * ADDRESS_BYTES);
        pages.clear();
        open = null;
        records = 0;
    }

    private boolean openPage(int neededBytes) {
        if (pages.size() == MAX_PAGES || !memory.tryUse(Math.max(neededBytes, PAGE_BYTES))) return false;
        open = new Page(neededBytes > PAGE_BYTES ? new byte[neededBytes] : spares.take(PAGE_BYTES));
        pages.add(open);
        return true;
    }

    /** Gives the address of each record's length, and leaves in {@code counts} where each partition's end. */
    private int[] addressesByPartition() {
        for (int partition = 0, start = 0; partition < counts.length; partition++) {
            int count = counts[partition];
            counts[partition] = start;
            start += count;
        }
        int[] addresses = new int[records];
        for (int number = 0; number < pages.size(); number++) {
            Page page = pages.get(number);
            for (int at = 0; at < page.filled; ) {
                int partition = RecordLength.read(page.bytes, at, page.filled);
                at += RecordLength.size(partition);
                addresses[counts[partition]++] = number << OFFSET_BITS | at;
                int length = RecordLength.read(page.bytes, at, page.filled);
                at += RecordLength.size(length) + length;
            }
        }
        return addresses;
    }

    private void encodePartition(int partition, int[] addresses, int from, byte[] batch) {
        int filled = 0;
        int count = 0;
        for (int index = from; index < counts[partition]; index++) {
            byte[] page = pages.get(addresses[index] >>> OFFSET_BITS).bytes;
            int at = addresses[index] & (PAGE_BYTES - 1);
            int length = RecordLength.read(page, at, page.length);
            int size = RecordLength.size(length) + length;
            if (filled + size > encoder.batchBytes() && count > 0) {
                encoder.encode(partition, batch, filled, count);
                filled = 0;
                count = 0;
            }
            if (size > encoder.batchBytes()) {
                encoder.encodeAlone(partition, page, at + size - length, length);
            } else {
                System.arraycopy(page, at, batch, filled, size);
                filled += size;
                count++;
            }
        }
        if (count > 0) encoder.encode(partition, batch, filled, count);
    }
}
