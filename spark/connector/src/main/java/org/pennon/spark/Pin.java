package org.pennon.spark;

import java.time.Instant;
import java.util.Objects;

/** Which version to read. A part that is not given is null. The engine checks how they combine. */
final class Pin {
    static final Pin NONE = new Pin(null, null, null, null);

    final Long version;
    final String tag;
    final String branch;
    final Instant asOf;

    Pin(Long version, String tag, String branch, Instant asOf) {
        if (version != null && version < 1) {
            throw PennonException.invalid("there is no version " + version + ": they start at 1");
        }
        this.version = version;
        this.tag = tag;
        this.branch = branch;
        this.asOf = asOf;
    }

    /** As in {@code VERSION AS OF}: a number, or else a tag, such as '0301'. */
    static Pin versionOrTag(String text) {
        return text.matches("-?(0|[1-9][0-9]{0,17})")
                ? new Pin(Long.valueOf(text), null, null, null)
                : new Pin(null, text, null, null);
    }

    static Pin asOf(Instant time) {
        return new Pin(null, null, null, time);
    }

    /** The parts of both, which may not disagree. */
    Pin and(Pin other) {
        return new Pin(
                agreed("version", version, other.version),
                agreed("tag", tag, other.tag),
                agreed("branch", branch, other.branch),
                agreed("time", asOf, other.asOf));
    }

    private static <T> T agreed(String part, T one, T other) {
        if (one != null && other != null && !one.equals(other)) {
            throw PennonException.invalid(
                    "the " + part + " to read is given both as " + one + " and as " + other);
        }
        return one != null ? one : other;
    }

    /** No commit lies beyond the five centuries that nanoseconds span, so a time may stop there. */
    long asOfNanos() {
        long limit = Long.MAX_VALUE / 1_000_000_000 - 1;
        long seconds = Math.max(-limit, Math.min(limit, asOf.getEpochSecond()));
        return seconds * 1_000_000_000 + asOf.getNano();
    }

    @Override
    public boolean equals(Object other) {
        if (!(other instanceof Pin)) {
            return false;
        }
        Pin that = (Pin) other;
        return Objects.equals(version, that.version)
                && Objects.equals(tag, that.tag)
                && Objects.equals(branch, that.branch)
                && Objects.equals(asOf, that.asOf);
    }

    @Override
    public int hashCode() {
        return Objects.hash(version, tag, branch, asOf);
    }
}
