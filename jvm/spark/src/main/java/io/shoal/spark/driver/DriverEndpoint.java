package io.shoal.spark.driver;

import io.shoal.client.Shuffle;
import io.shoal.spark.common.MapOutputs;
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
                return message instanceof DriverRequest;
            }

            @Override
            public BoxedUnit apply(Object message) {
                answer((DriverRequest) message, call);
                return BoxedUnit.UNIT;
            }
        };
    }

    private void answer(DriverRequest request, RpcCallContext call) {
        if (request instanceof DriverRequest.Locate locate) {
            shuffles.locate(locate).thenApply(Shuffle::handle).whenComplete((handle, failure) -> {
                if (failure == null) call.reply(handle);
                else call.sendFailure(new IOException(failure.getCause().getMessage()));
            });
        } else if (request instanceof DriverRequest.Inputs inputs) {
            call.reply(StageInputs.repeatable(inputs.stageId()));
        } else if (request instanceof DriverRequest.Winners winners) {
            call.reply(MapOutputs.winners(winners.shuffleId()));
        } else if (request instanceof DriverRequest.Unregister lost) {
            MapOutputs.unregister(lost.shuffleId(), lost.mapIds());
            call.reply(true);
        } else if (request instanceof DriverRequest.MakeRoom) {
            shuffles.makeRoom();
            call.reply(true);
        }
    }
}
