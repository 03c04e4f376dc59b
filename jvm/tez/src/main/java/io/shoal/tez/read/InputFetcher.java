package io.shoal.tez.read;

import com.google.common.collect.ImmutableList;
import com.google.common.io.Closer;
import com.google.common.util.concurrent.Uninterruptibles;
import io.shoal.client.AttemptId;
import io.shoal.client.DataLostException;
import io.shoal.client.Reader;
import io.shoal.client.ShoalException;
import io.shoal.hadoop.Outage;
import io.shoal.tez.common.EdgeLink;
import io.shoal.tez.common.OutputFiles;
import io.shoal.tez.common.ShoalCounters;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.LinkedList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Queue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import org.apache.tez.dag.api.TezConfiguration;
import org.apache.tez.runtime.api.Event;
import org.apache.tez.runtime.api.InputContext;
import org.apache.tez.runtime.api.TaskFailureType;
import org.apache.tez.runtime.api.events.InputFailedEvent;
import org.apache.tez.runtime.library.common.shuffle.ShuffleUtils;

/** Copies an input's share of each output from Shoal to this node, on a thread of its own, and then tells Tez's input. */
final class InputFetcher {
    interface Input {
        void handleEvents(List<Event> events) throws IOException;
    }

    /** Each has an open file. */
    private static final int OUTPUTS_PER_READ = 128;

    private static final long STOP_PATIENCE_MS = 10_000;

    private final InputContext context;
    private final Input input;
    private final EdgeLink link;
    /** Tez sends an event or two for each attempt of each source task, which bounds both of these. */
    private final BlockingQueue<Event> events = new LinkedBlockingQueue<>();

    private final List<Delivery> waiting = new LinkedList<>();
    private final Queue<OutputFiles> copies = new ConcurrentLinkedQueue<>();
    private final Thread thread = new Thread(this::run, "shoal-input");
    private int named;
    private volatile boolean stopped;

    InputFetcher(InputContext context, Input input) throws IOException {
        this.context = context;
        this.input = input;
        link = new EdgeLink(context, ShoalCounters.BYTES_FETCHED);
        thread.setDaemon(true);
        thread.start();
    }

    void add(List<Event> more) {
        events.addAll(more);
    }

    void stop() {
        stopped = true;
        thread.interrupt();
        Uninterruptibles.joinUninterruptibly(thread, STOP_PATIENCE_MS, TimeUnit.MILLISECONDS);
    }

    void deleteFiles() throws IOException {
        for (OutputFiles files = copies.poll(); files != null; files = copies.poll()) files.delete();
    }

    private void run() {
        try (link) {
            while (!stopped) {
                if (waiting.isEmpty()) sort(events.take());
                for (Event event = events.poll(); event != null; event = events.poll()) sort(event);
                if (!waiting.isEmpty()) deliver(takeForOneRead());
            }
        } catch (Throwable failure) {
            // If this thread ended in silence, the task would wait for ever.
            String why = failure instanceof ShoalException known
                    ? Outage.describe(known)
                    : "an input cannot be read from Shoal: " + failure;
            if (!stopped) context.reportFailure(TaskFailureType.NON_FATAL, failure, why);
        }
    }

    private void sort(Event event) throws IOException {
        if (event instanceof InputFailedEvent failed) waiting.removeIf(delivery -> delivery.isVoidedBy(failed));
        Optional<Delivery> delivery = Delivery.of(event);
        if (delivery.isPresent()) waiting.add(delivery.get());
        else input.handleEvents(ImmutableList.of(event));
    }

    /** A reader tells outputs apart by their tasks, so it gets at most one of each. */
    private Map<Integer, Delivery> takeForOneRead() {
        Delivery first = waiting.get(0);
        Map<Integer, Delivery> byTask = new LinkedHashMap<>();
        for (Iterator<Delivery> all = waiting.iterator(); all.hasNext() && byTask.size() < OUTPUTS_PER_READ; ) {
            Delivery next = all.next();
            if (next.canShareReadWith(first) && byTask.putIfAbsent(next.output().task(), next) == null) all.remove();
        }
        return byTask;
    }

    private void deliver(Map<Integer, Delivery> byTask) throws IOException {
        try {
            input.handleEvents(copy(byTask));
        } catch (DataLostException loss) {
            for (Delivery delivery : byTask.values()) {
                if (loss.attempts().contains(delivery.output().attempt())) report(delivery, "every copy is lost");
                else waiting.add(delivery);
            }
        } catch (ShoalException failure) {
            if (!Outage.of(failure).isPresent() || !link.mayFallBack()) throw failure;
            // The trouble may be this node's alone, so a consumer runs again before its producers do.
            if (link.isOnShoal() && context.getTaskAttemptNumber() == 0) throw failure;
            // Their reruns keep their output on their nodes, if they cannot reach Shoal either.
            for (Delivery delivery : byTask.values()) report(delivery, Outage.describe(failure));
        }
    }

    /** Gives the events that make Tez read the copies straight from the disk. */
    private List<Event> copy(Map<Integer, Delivery> byTask) throws IOException {
        Delivery any = byTask.values().iterator().next();
        int to = any.from() + any.count();
        String service = link.conf()
                .get(
                        TezConfiguration.TEZ_AM_SHUFFLE_AUXILIARY_SERVICE_ID,
                        TezConfiguration.TEZ_AM_SHUFFLE_AUXILIARY_SERVICE_ID_DEFAULT);
        int port = ShuffleUtils.deserializeShuffleProviderMetaData(context.getServiceProviderMetaData(service));
        Map<Integer, LocalCopy> targets = new HashMap<>();
        List<AttemptId> attempts = new ArrayList<>();
        List<Event> moved = new ArrayList<>();
        try (Closer closer = Closer.create()) {
            for (Delivery delivery : byTask.values()) {
                String name = context.getUniqueIdentifier() + "_" + named++;
                var files = new OutputFiles(link.conf(), context.getDagIdentifier(), name);
                copies.add(files);
                targets.put(delivery.output().task(), closer.register(new LocalCopy(files, to)));
                attempts.add(delivery.output().attempt());
                moved.add(delivery.movedTo(host(), port, name));
            }
            try (Reader reader = link.shuffle(any.output().shuffle()).reader(attempts, any.from(), to, link)) {
                while (reader.next()) targets.get(reader.map()).add(reader);
            }
        }
        return moved;
    }

    private void report(Delivery delivery, String why) {
        context.sendEvents(ImmutableList.of(delivery.unreadable(why, host())));
    }

    private String host() {
        return context.getExecutionContext().getHostName();
    }
}
