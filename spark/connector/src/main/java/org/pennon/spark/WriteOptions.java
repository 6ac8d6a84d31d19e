package org.pennon.spark;

import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** The options of one write, which are also the properties that CREATE TABLE takes. */
final class WriteOptions {
    /** After a column's name, as in lance-spark. */
    static final String VECTOR_SUFFIX = "." + NewSchema.VECTOR_SIZE;

    final String tag;
    final String branch;
    final boolean hasStableRowIds;
    final String fileFormat;
    final boolean isSmall;
    final long maxRowsPerFile;
    final long maxBytesPerFile;

    /** By the path of the column, such as "image.embedding". */
    final Map<String, Integer> vectorSizes = new TreeMap<>(String.CASE_INSENSITIVE_ORDER);

    final Map<String, String> storage;

    /** At a remote location, a key that means nothing here is a storage option. */
    WriteOptions(Map<String, String> given, Source source) {
        Options options = new Options(given);
        tag = options.take("tag", "lance.tag");
        branch = options.take("branch", "lance.branch");
        hasStableRowIds = options.takeFlag("stable_row_ids", false);
        fileFormat = options.take("file_format");
        String compression = options.take("compression");
        if (compression != null && !List.of("fast", "small").contains(compression)) {
            throw Options.wrong("compression", compression, "fast or small");
        }
        isSmall = "small".equals(compression);
        maxRowsPerFile = options.takeNumber(Long.MAX_VALUE, "max_rows_per_file");
        maxBytesPerFile = options.takeSize("max_bytes_per_file");
        for (String key : given.keySet()) {
            int end = key.length() - VECTOR_SUFFIX.length();
            if (key.regionMatches(true, end, VECTOR_SUFFIX, 0, VECTOR_SUFFIX.length())) {
                vectorSizes.put(key.substring(0, end), options.takeCount(key));
            }
        }

        Map<String, String> prefixed = options.takeAll("storage.");
        storage = options.takeAll("");
        if (!storage.isEmpty() && !isRemote(source)) {
            throw PennonException.invalid(
                    "unknown option '"
                            + storage.keySet().iterator().next()
                            + "' for a write; a storage option needs the prefix 'storage.'");
        }
        storage.putAll(prefixed);
    }

    private static boolean isRemote(Source source) {
        return source.location != null && source.location.matches("(?is)(?!file:)[a-z0-9+]+://.*");
    }

    /** The same options may serve the write that creates a table and those that follow. */
    void checkVectors(StoredField table) {
        vectorSizes.forEach(
                (path, size) -> {
                    if (vectorSize(table, List.of(path.split("\\.", -1))) != size) {
                        throw PennonException.mismatch(
                                String.format(
                                        "the option %s%s is %d, but the table has no array '%s'"
                                                + " of that fixed size",
                                        path, VECTOR_SUFFIX, size, path));
                    }
                });
    }

    /** 0 if the path leads to no vector. */
    private static int vectorSize(StoredField field, List<String> path) {
        if (path.isEmpty()) {
            return field.size;
        }
        return field.children.stream()
                .filter(child -> child.name.equalsIgnoreCase(path.get(0)))
                .mapToInt(child -> vectorSize(child, path.subList(1, path.size())))
                .max()
                .orElse(0);
    }
}
