package org.pennon.spark;

import java.util.Map;

/**
 * What {@link Pennon#search} looks for. Each method returns a changed copy; docs/text.md says what
 * the settings mean.
 */
public final class TextSearch {
    private static final Search EMPTY = new Search(Search.Kind.TEXT, Map.of());

    final Search search;

    private TextSearch(Search search) {
        this.search = search;
    }

    /** The k rows that match these words best. In double quotes they are a phrase. */
    public static TextSearch of(String words, int k) {
        return new TextSearch(EMPTY.with("text", words).with("k", k));
    }

    /** Likewise for a structured query, such as a fuzzy or a boolean one. */
    public static TextSearch ofJson(String query, int k) {
        return new TextSearch(EMPTY.with("text_json", query).with("k", k));
    }

    /** By default, those that have an INVERTED index, or else the only column of strings. */
    public TextSearch textColumn(String column) {
        return new TextSearch(search.with("text_column", column));
    }

    /** Only rows that pass this filter, in the dialect of docs/filters.md, are candidates. */
    public TextSearch prefilter(String sql) {
        return new TextSearch(search.with("prefilter", sql));
    }

    @Override
    public String toString() {
        return search.toString();
    }
}
