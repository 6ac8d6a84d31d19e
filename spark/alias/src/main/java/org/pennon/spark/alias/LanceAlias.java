package org.pennon.spark.alias;

import org.pennon.spark.PennonDataSource;

/**
 * The connector under the name {@code lance}. It has a jar of its own because Spark refuses a name
 * that two jars claim, and lance-spark claims this one.
 */
public final class LanceAlias extends PennonDataSource {
    /** Called by Spark. */
    public LanceAlias() {}

    @Override
    public String shortName() {
        return "lance";
    }
}
