package org.pennon.spark;

import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.connector.read.InputPartition;
import org.apache.spark.sql.connector.read.PartitionReader;
import org.apache.spark.sql.connector.read.PartitionReaderFactory;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.StructType;

import java.io.IOException;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;

/**
 * A pushed COUNT(*), as rows that Spark sums. Spark also hands down COUNT(DISTINCT constant) as a
 * COUNT(*), which cannot be told from a real one, and then sums the distinct rows. So each
 * partition gives its count as terms that make both sums right.
 */
final class CountReaderFactory implements PartitionReaderFactory {
    private static final long serialVersionUID = 1;
    private static final StructType COUNT = new StructType().add("count", DataTypes.LongType);

    private final PennonReaderFactory splits;
    private final int columns;

    private static final class Answer implements InputPartition {
        private static final long serialVersionUID = 1;

        final long count;

        Answer(long count) {
            this.count = count;
        }
    }

    CountReaderFactory(PennonReaderFactory splits, int columns) {
        this.splits = splits;
        this.columns = columns;
    }

    /** The partitions of a count that the driver already knows. */
    static InputPartition[] answer(long count) {
        return new InputPartition[] {new Answer(count)};
    }

    @Override
    public PartitionReader<InternalRow> createReader(InputPartition partition) {
        return partition instanceof Answer
                ? known(((Answer) partition).count)
                : counting(splits.open(partition));
    }

    /** Their sum is the count. The distinct terms of any partitions cancel out, but for the 1. */
    private static List<Long> termsOf(long count) {
        if (count == 0) {
            return List.of(0L);
        }
        long rest = count - 1;
        return rest == 1 ? List.of(1L, 1L) : List.of(1L, rest, rest, -rest);
    }

    private Iterator<InternalRow> rowsOf(long count) {
        return termsOf(count).stream()
                .map(term -> Collections.nCopies(columns, term).toArray())
                .<InternalRow>map(GenericInternalRow::new)
                .iterator();
    }

    private PartitionReader<InternalRow> known(long count) {
        return new PartitionReader<>() {
            private final Iterator<InternalRow> rows = rowsOf(count);
            private InternalRow row;

            @Override
            public boolean next() {
                row = rows.hasNext() ? rows.next() : null;
                return row != null;
            }

            @Override
            public InternalRow get() {
                return row;
            }

            @Override
            public void close() {}
        };
    }

    /** The split's output is one row, which holds its count. */
    private PartitionReader<InternalRow> counting(SplitStream split) {
        return new SplitReader<>(split) {
            private PartitionReader<InternalRow> terms;

            @Override
            public boolean next() throws IOException {
                if (terms == null) {
                    NativeVector row = new NativeVector(COUNT);
                    long count = 0;
                    for (long batch = nextBatch(); batch != 0; batch = nextBatch()) {
                        row.pointAt(batch);
                        count += row.children()[0].getLong(0);
                    }
                    terms = known(count);
                }
                return terms.next();
            }

            @Override
            public InternalRow get() {
                return terms.get();
            }
        };
    }
}
