package io.shoal.spark.driver;

import com.google.common.base.Throwables;
import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import java.io.IOException;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import org.apache.spark.rpc.RpcCallContext;
import org.apache.spark.rpc.RpcEndpoint;
import org.apache.spark.rpc.RpcEnv;
import scala.PartialFunction;
import scala.runtime.AbstractPartialFunction;
import scala.runtime.BoxedUnit;

/** Answers tasks over Spark's own RPC, so the driver opens no port and needs no further setting. It never blocks. */
final class DriverEndpoint implements RpcEndpoint {
    private final RpcEnv rpcEnv;
    private final DriverService driver;

    DriverEndpoint(RpcEnv rpcEnv, DriverService driver) {
        this.rpcEnv = rpcEnv;
        this.driver = driver;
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
                return message instanceof DriverCall;
            }

            @Override
            public BoxedUnit apply(Object message) {
                answer((DriverCall) message, call);
                return BoxedUnit.UNIT;
            }
        };
    }

    private void answer(DriverCall request, RpcCallContext call) {
        Object answer = request.on(driver);
        var later = answer instanceof CompletableFuture<?> future ? future : CompletableFuture.completedFuture(answer);
        later.whenComplete((value, failure) -> {
            if (failure == null) call.reply(value);
            else call.sendFailure(encode(failure instanceof CompletionException ? failure.getCause() : failure));
        });
    }

    /** The code travels as the message's first word, since an executor may be unable to load Shoal's exception. */
    private static IOException encode(Throwable failure) {
        Code code = failure instanceof ShoalException known ? known.code() : Code.INTERNAL;
        return new IOException(code + " " + failure.getMessage());
    }

    /** Spark's own message says only that a wait has failed. */
    static ShoalException decode(Throwable failure) {
        String message = String.valueOf(Throwables.getRootCause(failure).getMessage());
        String[] parts = message.split(" ", 2);
        Code code = Code.named(parts[0]);
        return new ShoalException(code, code.name().equals(parts[0]) ? parts[1] : message, failure);
    }
}
