package org.pennon.spark;

import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.vectorized.ColumnarBatch;

/** A split as batches of vectors, each valid until the next is asked for. */
final class BatchReader extends SplitReader<ColumnarBatch> {
    private final NativeVector columns;
    private final ColumnarBatch batch;

    BatchReader(SplitStream stream, StructType schema) {
        super(stream);
        columns = new NativeVector(schema);
        batch = new ColumnarBatch(columns.children());
    }

    @Override
    public boolean next() {
        long array = nextBatch();
        if (array != 0) {
            columns.pointAt(array);
            batch.setNumRows(NativeVector.lengthOf(array));
        }
        return array != 0;
    }

    @Override
    public ColumnarBatch get() {
        return batch;
    }
}
