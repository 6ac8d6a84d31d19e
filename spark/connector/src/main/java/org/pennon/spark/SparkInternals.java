package org.pennon.spark;

import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.SparkSession;

import scala.collection.Iterator;

import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;

/**
 * Calls into Spark that one jar cannot link against, because a method is new in Spark 4 or has a
 * Scala collection in its signature.
 */
final class SparkInternals {
    static final boolean IS_SPARK_3 =
            org.apache.spark.package$.MODULE$.SPARK_VERSION().startsWith("3.");

    private SparkInternals() {}

    /** On the driver. */
    static JavaSparkContext context() {
        return JavaSparkContext.fromSparkContext(SparkSession.active().sparkContext());
    }

    /** The longest overload, with as many of the arguments as it takes in this release. */
    static Object call(Object target, String name, Object... arguments) {
        Method method =
                Arrays.stream(target.getClass().getMethods())
                        .filter(candidate -> candidate.getName().equals(name))
                        .max(Comparator.comparingInt(Method::getParameterCount))
                        .orElseThrow(() -> new NoSuchMethodError(name));
        try {
            return method.invoke(target, Arrays.copyOf(arguments, method.getParameterCount()));
        } catch (ReflectiveOperationException failure) {
            throw new IllegalStateException("calling Spark's " + name, failure);
        }
    }

    /** Copies a Scala collection or iterator. */
    static List<Object> listOf(Object collection) {
        List<Object> items = new ArrayList<>();
        Iterator<?> rest =
                collection instanceof Iterator
                        ? (Iterator<?>) collection
                        : ((scala.collection.Iterable<?>) collection).iterator();
        while (rest.hasNext()) {
            items.add(rest.next());
        }
        return items;
    }
}
