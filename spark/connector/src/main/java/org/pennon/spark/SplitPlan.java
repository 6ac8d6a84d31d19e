package org.pennon.spark;

import com.fasterxml.jackson.databind.JsonNode;

/** A plan with its splits, in the JSON form of docs/descriptor.md. */
final class SplitPlan {
    /** With the secrets, for the application's own executors. */
    final byte[] forTasks;

    /** Without them. */
    final byte[] forShowing;

    final JsonNode json;

    /** At most one of the count and the bytes is above 0. */
    SplitPlan(Handle request, long count, long bytes, boolean wholeFragments) {
        long address = Native.splitPlan(request, count, bytes, wholeFragments);
        try (Handle plan = new Handle(address, Native::closePlan)) {
            forTasks = Native.writePlan(plan, true);
            forShowing = Native.writePlan(plan, false);
        }
        json = Json.read(forShowing);
    }

    int splitCount() {
        return json.get("splits").size();
    }

    /** The live rows, whether they match or not. */
    long estimatedRows() {
        return sum("estimated_rows");
    }

    long estimatedBytes() {
        return sum("estimated_bytes");
    }

    private long sum(String key) {
        long sum = 0;
        for (JsonNode split : json.get("splits")) {
            sum += split.get(key).longValue();
        }
        return sum;
    }
}
