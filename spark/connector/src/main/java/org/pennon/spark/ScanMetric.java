package org.pennon.spark;

import org.apache.spark.sql.connector.metric.CustomSumMetric;
import org.apache.spark.sql.connector.metric.CustomTaskMetric;
import org.pennon.spark.SplitStream.Counters;

import java.util.Arrays;
import java.util.function.ToLongFunction;

/** The engine's counters as a scan's metrics. Spark's UI makes each from the name of its class. */
public abstract class ScanMetric extends CustomSumMetric {
    private final String name;
    private final String description;
    private final ToLongFunction<Counters> counter;

    /** The bytes read from storage. */
    public static final class BytesRead extends ScanMetric {
        /** Called by Spark. */
        public BytesRead() {
            super("bytesRead", "bytes read", Counters::bytesRead);
        }
    }

    /** The reads asked of storage. */
    public static final class Requests extends ScanMetric {
        /** Called by Spark. */
        public Requests() {
            super("requests", "requests to storage", Counters::requests);
        }
    }

    /** The rows decoded, summed over the columns. */
    public static final class RowsDecoded extends ScanMetric {
        /** Called by Spark. */
        public RowsDecoded() {
            super("rowsDecoded", "rows decoded, over all columns", Counters::rowsDecoded);
        }
    }

    /** The rows that the splits cover, before the filter. */
    public static final class RowsScanned extends ScanMetric {
        /** Called by Spark. */
        public RowsScanned() {
            super("rowsScanned", "rows in the splits, before the filter", Counters::rowsScanned);
        }
    }

    private ScanMetric(String name, String description, ToLongFunction<Counters> counter) {
        this.name = name;
        this.description = description;
        this.counter = counter;
    }

    static ScanMetric[] all() {
        return new ScanMetric[] {
            new BytesRead(), new Requests(), new RowsDecoded(), new RowsScanned()
        };
    }

    static CustomTaskMetric[] valuesOf(Counters counters) {
        return Arrays.stream(all()).map(m -> m.valueOf(counters)).toArray(CustomTaskMetric[]::new);
    }

    private CustomTaskMetric valueOf(Counters counters) {
        return new CustomTaskMetric() {
            @Override
            public String name() {
                return name;
            }

            @Override
            public long value() {
                return counter.applyAsLong(counters);
            }
        };
    }

    @Override
    public final String name() {
        return name;
    }

    @Override
    public final String description() {
        return description;
    }
}
