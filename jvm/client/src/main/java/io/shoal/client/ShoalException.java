package io.shoal.client;

import com.google.common.base.Enums;

/** Every error that the client throws. The message names the worker or key concerned. */
public class ShoalException extends RuntimeException {
    private static final long serialVersionUID = 1;

    /** The same codes as in the TypeScript SDK. */
    public enum Code {
        INVALID_ARGUMENT,
        INVALID_CONFIG,
        NOT_FOUND,
        CONFLICT,
        CLOSED,
        ABORTED,
        UNSUPPORTED,
        UNAVAILABLE,
        TIMEOUT,
        MAPS_PENDING,
        NO_CAPACITY,
        LIMIT_EXCEEDED,
        DATA_LOST,
        OUTPUT_CHANGED,
        UNAUTHENTICATED,
        PERMISSION_DENIED,
        INTERNAL;

        /** A code of a later release counts as {@code INTERNAL}. */
        public static Code named(String name) {
            return Enums.getIfPresent(Code.class, name).or(INTERNAL);
        }
    }

    private final Code code;

    public ShoalException(Code code, String message) {
        this(code, message, null);
    }

    public ShoalException(Code code, String message, Throwable cause) {
        super(message, cause);
        this.code = code;
    }

    public Code code() {
        return code;
    }
}
