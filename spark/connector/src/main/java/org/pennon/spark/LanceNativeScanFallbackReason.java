package org.pennon.spark;

import java.util.Optional;

/**
 * Why no {@link LanceNativeScanPlan} of a version that the reader knows can stand for a scan. Later
 * releases may add reasons.
 */
public enum LanceNativeScanFallbackReason {
    /** The scan returns counts, minima or maxima. */
    PUSHED_AGGREGATION("the scan returns the values of pushed aggregates, not rows"),
    /** The scan returns each split's nearest rows. */
    NEAREST_SEARCH("the scan is a nearest search"),
    /** The scan returns each split's best matches of a text. */
    TEXT_SEARCH("the scan is a text search"),
    /** The scan returns the best rows by a vector and a text. */
    HYBRID_SEARCH("the scan is a hybrid search"),
    /** The scan returns each split's first rows in an order. */
    TOP_N("the scan returns the first rows in a pushed order"),
    /** The scan leaves out the table's first rows. */
    PUSHED_OFFSET("the scan starts at a pushed offset");

    private final String message;

    LanceNativeScanFallbackReason(String message) {
        this.message = message;
    }

    /** What the request has that version 1 lacks. */
    static Optional<LanceNativeScanFallbackReason> of(ScanRequest request) {
        PushedWork work = request.work;
        if (request.options.search != null) {
            return Optional.of(request.options.search.kind.reason);
        } else if (work.aggregates != null) {
            return Optional.of(PUSHED_AGGREGATION);
        } else if (!work.order.isEmpty()) {
            return Optional.of(TOP_N);
        }
        return work.offset > 0 ? Optional.of(PUSHED_OFFSET) : Optional.empty();
    }

    /** The constant's name, which never changes. */
    public String getCode() {
        return name();
    }

    /** A sentence for people. */
    public String getMessage() {
        return message;
    }
}
