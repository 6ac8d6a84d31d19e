package org.pennon.spark;

import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.connector.read.InputPartition;
import org.apache.spark.sql.connector.read.PartitionReader;
import org.apache.spark.sql.connector.read.PartitionReaderFactory;

import java.util.Collections;

/** A pushed COUNT(*): one row for each partition, with the count in each of its columns. */
final class CountReaderFactory implements PartitionReaderFactory {
    private static final long serialVersionUID = 1;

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

    private InternalRow rowOf(long count) {
        return new GenericInternalRow(Collections.nCopies(columns, count).toArray());
    }

    private PartitionReader<InternalRow> known(long count) {
        return new PartitionReader<>() {
            private int calls;

            @Override
            public boolean next() {
                return calls++ == 0;
            }

            @Override
            public InternalRow get() {
                return rowOf(count);
            }

            @Override
            public void close() {}
        };
    }

    /** The batches have no columns, only their lengths. */
    private PartitionReader<InternalRow> counting(SplitStream split) {
        return new SplitReader<>(split) {
            private int calls;
            private long count;

            @Override
            public boolean next() {
                for (long batch = stream.nextBatch(); batch != 0; batch = stream.nextBatch()) {
                    count += NativeVector.lengthOf(batch);
                }
                return calls++ == 0;
            }

            @Override
            public InternalRow get() {
                return rowOf(count);
            }
        };
    }
}
