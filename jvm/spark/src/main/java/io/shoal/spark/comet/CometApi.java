package io.shoal.spark.comet;

import io.shoal.client.ShoalException;
import io.shoal.client.ShoalException.Code;
import io.shoal.spark.common.SparkApi;
import java.io.InputStream;
import java.lang.reflect.Constructor;
import java.lang.reflect.InvocationTargetException;
import java.util.Arrays;
import org.apache.comet.CometConf;
import org.apache.comet.Native;
import org.apache.comet.vector.NativeUtil;
import org.apache.spark.sql.comet.execution.shuffle.NativeBatchDecoderIterator;
import org.apache.spark.sql.execution.metric.SQLMetric;
import scala.Option;

/** What differs between Comet's versions. */
final class CometApi {
    private static final int PARAMETERS_IN_1_1 = 6;
    /** The last is the size of the read buffer. */
    private static final int PARAMETERS_IN_1_2 = 7;

    private final Constructor<?> decoder;

    /** Fails for a Comet that cannot be served, so that the application ends at its start and not in a task. */
    CometApi() {
        decoder = NativeBatchDecoderIterator.class.getConstructors()[0];
        int parameters = decoder.getParameterCount();
        if (parameters < PARAMETERS_IN_1_1 || parameters > PARAMETERS_IN_1_2) {
            throw new ShoalException(Code.UNSUPPORTED, "Shoal supports Comet 1.1 and 1.2, and this is neither");
        }
    }

    /** Turns blocks into batches, each of which replaces the last. */
    NativeBatchDecoderIterator newDecoder(InputStream blocks, SQLMetric decodeTime, NativeUtil vectors) {
        int parameters = decoder.getParameterCount();
        Object[] arguments = {
            blocks,
            decodeTime,
            new Native(),
            vectors,
            CometConf.COMET_TRACING_ENABLED().get(),
            Option.empty(),
            parameters == PARAMETERS_IN_1_2 ? readBufferBytes() : null
        };
        try {
            return (NativeBatchDecoderIterator) decoder.newInstance(Arrays.copyOf(arguments, parameters));
        } catch (ReflectiveOperationException failure) {
            throw SparkApi.rethrow(failure instanceof InvocationTargetException ? failure.getCause() : failure);
        }
    }

    private static int readBufferBytes() {
        return ((Long) CometConf.COMET_SHUFFLE_READ_BUFFER_SIZE().get()).intValue();
    }
}
