package org.pennon.spark;

/** Why no {@link LanceNativeScanPlan} can stand for a scan. Later releases may add reasons. */
public enum LanceNativeScanFallbackReason {
    /** The scan returns counts. */
    PUSHED_AGGREGATION("the scan returns the result of a pushed COUNT(*), not rows"),
    /** The scan returns each split's nearest rows. */
    NEAREST_SEARCH("the scan is a nearest search");

    private final String message;

    LanceNativeScanFallbackReason(String message) {
        this.message = message;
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
