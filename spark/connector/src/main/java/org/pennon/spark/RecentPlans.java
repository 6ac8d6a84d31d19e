package org.pennon.spark;

import java.util.LinkedHashMap;
import java.util.Map;
import java.util.UUID;
import java.util.function.Supplier;

/**
 * The plans that this executor ran last. A plan keeps its table open, so the tasks of a scan share
 * one reading of the manifest and one set of a catalog's credentials. The tasks of a write keep
 * their catalog here, and so sign in once.
 */
final class RecentPlans {
    private static final int KEPT = 16;
    private static final Map<UUID, Handle> PLANS = new LinkedHashMap<>(KEPT, 0.75f, true);

    private RecentPlans() {}

    static Handle get(UUID key, byte[] json) {
        return keep(key, () -> new Handle(Native.readPlan(json), Native::closePlan));
    }

    /** One that is dropped may still be in use, so it is left for the collector to close. */
    static synchronized Handle keep(UUID key, Supplier<Handle> opener) {
        Handle plan = PLANS.get(key);
        if (plan == null) {
            plan = opener.get();
            PLANS.put(key, plan);
        }
        if (PLANS.size() > KEPT) {
            PLANS.remove(PLANS.keySet().iterator().next());
        }
        return plan;
    }
}
