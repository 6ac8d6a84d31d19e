package org.pennon.spark;

import org.apache.spark.sql.connector.read.InputPartition;

/** Names a split of the plan, which travels once for all tasks, in the reader factory. */
final class SplitPartition implements InputPartition {
    private static final long serialVersionUID = 1;

    final int index;

    SplitPartition(int index) {
        this.index = index;
    }
}
