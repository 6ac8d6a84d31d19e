package org.pennon.spark;

import java.io.Serializable;

/** A scalar index that prunes the scan of a {@link LanceNativeScanPlan}. */
public final class LanceNativeIndex implements Serializable {
    private static final long serialVersionUID = 1;

    private final String name;
    private final String type;
    private final String column;

    LanceNativeIndex(String name, String type, String column) {
        this.name = name;
        this.type = type;
        this.column = column;
    }

    public String getName() {
        return name;
    }

    /** Such as BTREE. */
    public String getType() {
        return type;
    }

    /** A nested field is given by its path. */
    public String getColumn() {
        return column;
    }
}
