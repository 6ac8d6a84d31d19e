package org.pennon.spark;

import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.connector.read.InputPartition;
import org.apache.spark.sql.connector.read.PartitionReader;
import org.apache.spark.sql.connector.read.PartitionReaderFactory;
import org.apache.spark.sql.execution.vectorized.ConstantColumnVector;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.vectorized.ColumnVector;
import org.apache.spark.sql.vectorized.ColumnarBatch;

import java.util.Arrays;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;

/**
 * Pushed aggregates with a COUNT(*), as rows that Spark combines. Spark also hands down
 * COUNT(DISTINCT constant) as a COUNT(*), which cannot be told from a real one, and then sums the
 * distinct rows. So each partition gives its count as terms that make both sums right. The other
 * values stand beside the first term, and are null beside the rest.
 */
final class CountReaderFactory implements PartitionReaderFactory {
    private static final long serialVersionUID = 1;

    private final PennonReaderFactory splits;
    private final StructType row;
    private final StructType output;

    private static final class Answer implements InputPartition {
        private static final long serialVersionUID = 1;

        final long count;

        Answer(long count) {
            this.count = count;
        }
    }

    CountReaderFactory(PennonReaderFactory splits, Aggregates aggregates) {
        this.splits = splits;
        this.row = aggregates.row;
        this.output = aggregates.output;
    }

    /** The partitions of a count that the driver already knows, with no value beside it. */
    static InputPartition[] answer(long count) {
        return new InputPartition[] {new Answer(count)};
    }

    @Override
    public boolean supportColumnarReads(InputPartition partition) {
        return true;
    }

    @Override
    public PartitionReader<ColumnarBatch> createColumnarReader(InputPartition partition) {
        return partition instanceof Answer
                ? known(((Answer) partition).count)
                : counting(splits.open(partition));
    }

    @Override
    public PartitionReader<InternalRow> createReader(InputPartition partition) {
        return splits.createReader(partition);
    }

    /** Their sum is the count. The distinct terms of any partitions cancel out, but for the 1. */
    private static List<Long> termsOf(long count) {
        if (count == 0) {
            return List.of(0L);
        }
        long rest = count - 1;
        return rest == 1 ? List.of(1L, 1L) : List.of(1L, rest, rest, -rest);
    }

    /** A batch of one row. The values are the columns of the engine's row, or null. */
    private ColumnarBatch batchOf(long term, ColumnVector[] values) {
        ColumnVector[] columns = new ColumnVector[output.size()];
        Arrays.setAll(columns, i -> columnOf(output.fields()[i], term, values));
        return new ColumnarBatch(columns, 1);
    }

    private ColumnVector columnOf(StructField field, long term, ColumnVector[] values) {
        ConstantColumnVector constant = new ConstantColumnVector(1, field.dataType());
        if (field.name().equals(Aggregates.COUNT_ROWS)) {
            constant.setLong(term);
        } else if (values == null) {
            constant.setNull();
        } else {
            return values[row.fieldIndex(field.name())];
        }
        return constant;
    }

    private PartitionReader<ColumnarBatch> known(long count) {
        return new PartitionReader<>() {
            private final Iterator<Long> terms = termsOf(count).iterator();
            private ColumnarBatch batch;

            @Override
            public boolean next() {
                batch = terms.hasNext() ? batchOf(terms.next(), null) : null;
                return batch != null;
            }

            @Override
            public ColumnarBatch get() {
                return batch;
            }

            @Override
            public void close() {}
        };
    }

    /** The split's output is one row. */
    private PartitionReader<ColumnarBatch> counting(SplitStream split) {
        return new SplitReader<>(split) {
            private final NativeVector values = new NativeVector(row);
            private Iterator<Long> terms = Collections.emptyIterator();
            private ColumnarBatch batch;

            @Override
            public boolean next() {
                if (terms.hasNext()) {
                    batch = batchOf(terms.next(), null);
                    return true;
                }
                long array = nextBatch();
                if (array != 0) {
                    values.pointAt(array);
                    ColumnVector count = values.children()[row.fieldIndex(Aggregates.COUNT_ROWS)];
                    terms = termsOf(count.getLong(0)).iterator();
                    batch = batchOf(terms.next(), values.children());
                }
                return array != 0;
            }

            @Override
            public ColumnarBatch get() {
                return batch;
            }
        };
    }
}
