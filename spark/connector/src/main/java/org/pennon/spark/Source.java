package org.pennon.spark;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Where a table is: at a location, or under a name in a catalog. The other fields are null. */
final class Source {
    private static final Pattern LEVEL =
            Pattern.compile("\\G(?:`((?:[^`]|``)++)`|([^.`/]++))(?:\\.(?!\\z)|\\z)");

    final String location;
    final CatalogConnection catalog;
    final List<String> tableId;

    private Source(String location, CatalogConnection catalog, List<String> tableId) {
        this.location = location;
        this.catalog = catalog;
        this.tableId = tableId;
    }

    static Source inCatalog(CatalogConnection catalog, List<String> namespace, String table) {
        return new Source(null, catalog, catalog.tableId(namespace, table));
    }

    /** With the option catalog, the path is a name, which may repeat the catalog and namespace. */
    static Source of(ReadOptions options) {
        if (options.path == null) {
            throw PennonException.invalid("name the table to read, as in load(\"items.lance\")");
        }
        if (options.catalog == null) {
            if (options.namespace != null) {
                throw PennonException.invalid("the option namespace needs the option catalog");
            }
            return new Source(options.path, null, null);
        }
        List<String> levels = levelsOf(options.path);
        String table = levels.remove(levels.size() - 1);
        List<String> namespace = options.namespace == null ? null : levelsOf(options.namespace);
        if (!levels.equals(namespace) && levels.indexOf(options.catalog) == 0) {
            levels.remove(0);
        }
        if (namespace != null && !levels.isEmpty() && !levels.equals(namespace)) {
            throw PennonException.invalid(
                    String.format(
                            "the name %s and the option namespace=%s conflict",
                            options.path, options.namespace));
        }
        CatalogConnection catalog = CatalogConnection.configuredAs(options.catalog);
        return inCatalog(catalog, namespace != null ? namespace : levels, table);
    }

    /** The given storage options, or Hadoop's settings if neither they nor the catalog has any. */
    Map<String, String> storageInForce(Map<String, String> given) {
        boolean isGiven = !given.isEmpty() || (catalog != null && catalog.hasStorageOptions());
        return isGiven ? given : HadoopSettings.asStorageOptions();
    }

    /** For plans: a location goes without its password and its query. */
    @Override
    public String toString() {
        return catalog == null
                ? location.replaceAll("(?s)(?<=://)[^/]*@|\\?.*", "")
                : catalog.name + "." + String.join(".", tableId);
    }

    private static List<String> levelsOf(String name) {
        List<String> levels = new ArrayList<>();
        int end = -1;
        for (Matcher level = LEVEL.matcher(name); level.find(); end = level.end()) {
            levels.add(level.group(1) != null ? level.group(1).replace("``", "`") : level.group(2));
        }
        if (end != name.length()) {
            // It is not quoted, since a location may hold a secret.
            throw PennonException.invalid(
                    "with the option catalog, give a name such as shop.items and not a location;"
                            + " a level that holds a dot or a slash goes in backticks");
        }
        return levels;
    }
}
