package io.shoal.client.write;

import io.shoal.client.AttemptId;
import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import io.shoal.client.net.ConnectionException;
import io.shoal.client.net.DataConnection;
import io.shoal.client.net.LastProblem;
import io.shoal.client.net.Reply;
import io.shoal.client.net.Waiting;
import io.shoal.client.session.Session;
import io.shoal.client.session.ShuffleView;
import io.shoal.client.settings.Keys;
import io.shoal.client.wire.BundleWriter;
import io.shoal.client.wire.Frame;
import io.shoal.client.write.RangeStream.RetryAction;
import io.shoal.client.write.RangeStream.Section;
import io.shoal.client.write.RangeStream.SendResult;
import io.shoal.protocol.Endpoint;
import io.shoal.protocol.Location;
import io.shoal.protocol.Push;
import io.shoal.protocol.PushReply;
import io.shoal.protocol.SectionResult;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.function.BiConsumer;
import java.util.zip.CRC32;

/** One attempt's push requests in flight. Their answers wait here until the writer's own thread asks for them. */
final class Requests {
    private record Answer(List<Section> sections, Future<Reply<PushReply>> reply) {}

    private final Session session;
    private final String shuffle;
    private final String attempt;
    private final int limit;
    private final BlockingQueue<Answer> answers;
    private final Map<String, Endpoint> targets = new HashMap<>();
    private final LastProblem problem = new LastProblem("no worker has answered");
    private int inFlight;

    Requests(ShuffleView view, AttemptId attempt) {
        session = view.session();
        shuffle = view.id();
        this.attempt = attempt.toString();
        limit = session.settings().get(Keys.PUSHES_IN_FLIGHT);
        answers = new LinkedBlockingQueue<>(limit);
    }

    LastProblem problem() {
        return problem;
    }

    /** With nothing in flight, no answer would wake the writer when the congestion ends. */
    boolean hasRoomOn(DataConnection connection) {
        return inFlight == 0 || inFlight < limit && !connection.isCongested();
    }

    void send(DataConnection connection, List<Section> sections) {
        Push.Builder push = Push.newBuilder().setShuffle(shuffle).setAttempt(attempt);
        List<byte[]> batches = new ArrayList<>();
        for (Section section : sections) {
            Location location = section.stream().location();
            for (Endpoint copy : location.getCopiesList()) targets.put(copy.getIncarnation(), copy);
            var described = io.shoal.protocol.Section.newBuilder()
                    .setRange(location.getRange())
                    .setEpoch(location.getEpoch())
                    .setStore(location.getCopies(0).getStore())
                    .setPosition(section.position());
            if (connection.takesBundles()
                    && section.sizeBytes() / section.batches().size() < BundleWriter.TINY_BYTES) {
                byte[] bundle = BundleWriter.pack(section.batches(), section.sizeBytes());
                var crc = new CRC32();
                crc.update(bundle, 0, bundle.length);
                described.setSizeBytes(bundle.length).setBundleCrc((int) crc.getValue());
                batches.add(bundle);
            } else {
                described.setSizeBytes(section.sizeBytes());
                batches.addAll(section.batches());
            }
            push.addSections(described);
        }
        inFlight++;
        var reply = connection.request(
                Frame.PUSH,
                push.build(),
                batches,
                PushReply.parser(),
                session.settings().get(Keys.PUSH_TIMEOUT));
        reply.whenComplete((ignored, failure) -> answers.add(new Answer(sections, reply)));
    }

    /** Waits up to {@code waitMs} for an answer, and passes on the results in all that have come. */
    void collect(long waitMs, BiConsumer<Section, SendResult> listener) {
        try {
            for (Answer answer = answers.poll(waitMs, TimeUnit.MILLISECONDS); answer != null; answer = answers.poll()) {
                inFlight--;
                read(answer, listener);
            }
        } catch (InterruptedException interruption) {
            throw Waiting.interrupted(interruption);
        }
    }

    /** Lets the workers free what they have in memory of an attempt that can never win. */
    void discard() {
        Discards.send(session, shuffle, attempt, targets.values());
        targets.clear();
    }

    private void read(Answer answer, BiConsumer<Section, SendResult> listener) {
        List<Section> sections = answer.sections;
        try {
            List<SectionResult> results =
                    Waiting.join(answer.reply, Waiting.NO_CHECK).message().getResultsList();
            problem.answered();
            if (results.size() < sections.size()) {
                throw new ShoalException(Code.INTERNAL, "a worker left part of a push unanswered");
            }
            for (int index = 0; index < sections.size(); index++) {
                Section section = sections.get(index);
                listener.accept(section, resultOf(section.stream().location(), results.get(index)));
            }
        } catch (ConnectionException failure) {
            problem.failed(failure);
            boolean again =
                    sections.stream().anyMatch(section -> section.stream().retries(RetryAction.RETRY) > 0);
            if (failure.silent() || again && !failure.afterPause())
                session.avoided().add(sections.get(0).stream().location().getCopies(0));
            for (Section section : sections)
                listener.accept(section, failure.silent() ? SendResult.CLOSED : SendResult.BROKEN);
        }
    }

    private SendResult resultOf(Location location, SectionResult result) {
        Endpoint first = location.getCopies(0);
        if (!result.getDetail().isEmpty()) {
            problem.told("worker " + first.getHost() + ":" + first.getPushPort() + ": " + result.getDetail());
        }
        return switch (result.getOutcome()) {
            case STORED -> SendResult.STORED;
            case BUSY -> SendResult.BUSY;
            case GAP -> SendResult.GAP;
            case CORRUPT -> SendResult.BROKEN;
            case PEER_FAILED -> {
                session.avoided().add(location.getCopies(location.getCopiesCount() - 1));
                yield SendResult.CLOSED;
            }
            default -> SendResult.CLOSED;
        };
    }
}
