package org.pennon.spark;

import org.apache.spark.sql.connector.write.SupportsDynamicOverwrite;
import org.apache.spark.sql.connector.write.SupportsTruncate;
import org.apache.spark.sql.connector.write.Write;
import org.apache.spark.sql.connector.write.WriteBuilder;
import org.pennon.spark.PennonWrite.Mode;

import java.util.function.Function;

/** Hears whether the rows replace the table's. A table is one partition, which goes as a whole. */
final class PennonWriteBuilder implements SupportsTruncate, SupportsDynamicOverwrite {
    private final Function<Mode, Write> writes;
    private Mode mode = Mode.APPEND;

    PennonWriteBuilder(Function<Mode, Write> writes) {
        this.writes = writes;
    }

    @Override
    public WriteBuilder truncate() {
        mode = Mode.OVERWRITE;
        return this;
    }

    @Override
    public WriteBuilder overwriteDynamicPartitions() {
        return truncate();
    }

    @Override
    public Write build() {
        return writes.apply(mode);
    }
}
