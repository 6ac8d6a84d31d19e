package org.pennon.spark;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Optional;

/** A failure of the engine, or a wrong option. Its status and reason are those of the C API. */
public final class PennonException extends RuntimeException {
    private static final long serialVersionUID = 1;

    private final String status;
    private final String reason;

    private PennonException(String status, String reason, String message) {
        super(message);
        this.status = status;
        this.reason = reason;
    }

    /** Called from C. */
    private PennonException(byte[] status, byte[] reason, byte[] message) {
        this(new String(status, UTF_8), new String(reason, UTF_8), new String(message, UTF_8));
    }

    static PennonException invalid(String message) {
        return new PennonException("invalid_argument", "", message);
    }

    static PennonException mismatch(String message) {
        return new PennonException("schema_mismatch", "", message);
    }

    static PennonException unsupported(String reason, String message) {
        return new PennonException("unsupported", reason, message);
    }

    /** Such as {@code not_found}, {@code corrupt} or {@code schema_mismatch}. */
    public String status() {
        return status;
    }

    /** With the status {@code unsupported}, a stable code such as {@code file_version}. */
    public Optional<String> reason() {
        return reason.isEmpty() ? Optional.empty() : Optional.of(reason);
    }

    boolean isNotFound() {
        return status.equals("not_found");
    }
}
