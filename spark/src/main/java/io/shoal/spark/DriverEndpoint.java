package io.shoal.spark;

import io.shoal.client.Shuffle;
import java.io.IOException;
import org.apache.spark.rpc.RpcCallContext;
import org.apache.spark.rpc.RpcEndpoint;
import org.apache.spark.rpc.RpcEnv;
import scala.PartialFunction;
import scala.runtime.AbstractPartialFunction;
import scala.runtime.BoxedUnit;

/** Answers tasks over Spark's own RPC, so the driver opens no port and needs no further setting. It never blocks. */
final class DriverEndpoint implements RpcEndpoint {
    private final RpcEnv rpcEnv;
    private final DriverShuffles shuffles;

    DriverEndpoint(RpcEnv rpcEnv, DriverShuffles shuffles) {
        this.rpcEnv = rpcEnv;
        this.shuffles = shuffles;
    }

    @Override
    public RpcEnv rpcEnv() {
        return rpcEnv;
    }

    @Override
    public PartialFunction<Object, BoxedUnit> receiveAndReply(RpcCallContext call) {
        return new AbstractPartialFunction<>() {
            @Override
            public boolean isDefinedAt(Object message) {
                return message instanceof Question;
            }

            @Override
            public BoxedUnit apply(Object message) {
                answer((Question) message, call);
                return BoxedUnit.UNIT;
            }
        };
    }

    private void answer(Question question, RpcCallContext call) {
        if (question instanceof Question.Locate locate) {
            shuffles.locate(locate).thenApply(Shuffle::handle).whenComplete((handle, failure) -> {
                if (failure == null) call.reply(handle);
                else call.sendFailure(new IOException(failure.getCause().getMessage()));
            });
        } else if (question instanceof Question.Inputs inputs) {
            call.reply(StageInputs.repeatable(inputs.stageId()));
        } else if (question instanceof Question.Winners winners) {
            call.reply(MapOutputs.winners(winners.shuffleId()));
        } else if (question instanceof Question.Unregister lost) {
            MapOutputs.unregister(lost.shuffleId(), lost.mapIds());
            call.reply(true);
        } else if (question instanceof Question.MakeRoom) {
            shuffles.makeRoom();
            call.reply(true);
        }
    }
}
