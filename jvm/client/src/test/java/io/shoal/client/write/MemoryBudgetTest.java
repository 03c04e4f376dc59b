package io.shoal.client.write;

import static io.shoal.client.wire.Limits.MIB;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertTrue;

import io.shoal.client.Task;
import org.junit.jupiter.api.Test;

class MemoryBudgetTest {
    private static final class Lender implements Task {
        long left;

        Lender(long left) {
            this.left = left;
        }

        @Override
        public long acquireMemory(long bytes) {
            long granted = Math.min(bytes, left);
            left -= granted;
            return granted;
        }

        @Override
        public void releaseMemory(long bytes) {
            left += bytes;
        }
    }

    @Test
    void itUsesNoMoreThanTheTaskGrantsAndGivesAllBack() {
        var lender = new Lender(5 * MIB);
        var memory = new MemoryBudget(lender, 100 * MIB);
        assertTrue(memory.tryUse(5 * MIB));
        assertFalse(memory.tryUse(1));
        memory.release();
        assertEquals(5 * MIB, lender.left);
    }

    @Test
    void itAsksForNoMoreThanItsLimit() {
        var lender = new Lender(100 * MIB);
        var memory = new MemoryBudget(lender, 3 * MIB);
        assertTrue(memory.tryUse(3 * MIB));
        assertFalse(memory.tryUse(1));
        assertEquals(97 * MIB, lender.left);
    }

    @Test
    void aTaskWithNoMemoryStillHasTheFirstStep() {
        var memory = new MemoryBudget(new Lender(0), 100 * MIB);
        assertTrue(memory.tryUse(MIB));
        assertFalse(memory.tryUse(1));
    }
}
