package org.pennon.spark;

import static java.nio.charset.StandardCharsets.UTF_8;

import org.apache.spark.sql.internal.SQLConf;
import org.pennon.spark.NativeWrites.CatalogChange;

import scala.collection.Iterator;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.regex.Pattern;

/** One of the engine's catalogs, set up with the keys that lance-spark's catalog takes. */
final class CatalogConnection {
    final String name;
    final String kind;
    final Map<String, String> options;
    final Handle handle;

    /** The levels that come before every namespace. */
    private final List<String> parent;

    /** Whether the root is shown as the namespace "default". */
    final boolean isSingleLevel;

    CatalogConnection(String name, Map<String, String> given) {
        Options rest = new Options(given);
        this.name = name;
        kind = rest.take("impl");
        if (kind == null) {
            throw PennonException.invalid(
                    "set spark.sql.catalog." + name + ".impl to dir, rest or polaris");
        }
        String delimiter = Objects.requireNonNullElse(rest.take("parent_delimiter"), ".");
        String levels = rest.take("parent");
        parent = levels == null ? List.of() : List.of(levels.split(Pattern.quote(delimiter)));
        isSingleLevel = rest.takeFlag("single_level_ns", false);
        options = rest.takeAll("");
        handle = open(options);
    }

    private Handle open(Map<String, String> all) {
        return new Handle(
                Native.openCatalog(Native.text(kind), Native.options(all)), Native::closeCatalog);
    }

    boolean hasStorageOptions() {
        return !new Options(options).takeAll("storage.").isEmpty();
    }

    /** From the session's settings alone, so the catalog's class may as well be lance-spark's. */
    static CatalogConnection configuredAs(String name) {
        SQLConf conf = SQLConf.get();
        String key = "spark.sql.catalog." + name;
        if (!conf.contains(key)) {
            throw PennonException.invalid(
                    "there is no catalog '" + name + "': " + key + " is not set");
        }
        Map<String, String> options = new TreeMap<>();
        for (Iterator<String> keys = conf.getAllConfs().keysIterator(); keys.hasNext(); ) {
            String setting = keys.next();
            if (setting.startsWith(key + ".")) {
                options.put(setting.substring(key.length() + 1), conf.getConfString(setting));
            }
        }
        return new CatalogConnection(name, options);
    }

    List<String> tableId(List<String> namespace, String table) {
        List<String> id = levelsOf(namespace);
        id.add(table);
        return id;
    }

    /** The names of one kind, "table" or "namespace", right in a namespace. */
    List<String> list(List<String> namespace, String wanted) {
        List<byte[]> found = new ArrayList<>();
        byte[][] levels = Native.texts(levelsOf(namespace));
        ask(catalog -> Native.listCatalog(catalog, levels, wanted.equals("table"), found));
        List<String> names = new ArrayList<>();
        found.forEach(bytes -> names.add(new String(bytes, UTF_8)));
        return names;
    }

    void createNamespace(List<String> namespace) {
        change(CatalogChange.CREATE_NAMESPACE, levelsOf(namespace));
    }

    void dropNamespace(List<String> namespace) {
        change(CatalogChange.DROP_NAMESPACE, levelsOf(namespace));
    }

    void dropTable(List<String> namespace, String table) {
        change(CatalogChange.DROP_TABLE, tableId(namespace, table));
    }

    private void change(CatalogChange change, List<String> levels) {
        ask(catalog -> NativeWrites.changeCatalog(catalog, change.ordinal(), Native.texts(levels)));
    }

    /** A directory without storage options of its own is reached with Hadoop's settings. */
    private void ask(Consumer<Handle> question) {
        if (!kind.equals("dir") || hasStorageOptions()) {
            question.accept(handle);
            return;
        }
        Map<String, String> all = new TreeMap<>(options);
        HadoopSettings.asStorageOptions().forEach((key, value) -> all.put("storage." + key, value));
        try (Handle withHadoops = open(all)) {
            question.accept(withHadoops);
        }
    }

    private List<String> levelsOf(List<String> namespace) {
        List<String> levels = new ArrayList<>(parent);
        if (!isSingleLevel || !namespace.equals(List.of("default"))) {
            levels.addAll(namespace);
        }
        return levels;
    }
}
