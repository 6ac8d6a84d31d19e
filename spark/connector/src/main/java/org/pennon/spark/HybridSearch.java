package org.pennon.spark;

/** What {@link Pennon#hybrid} looks for: a nearest search, with its k and prefilter, and a text. */
public final class HybridSearch {
    final Search search;

    private HybridSearch(Search search) {
        this.search = new Search(Search.Kind.HYBRID, search.settings);
    }

    /** In double quotes the words are a phrase. */
    public static HybridSearch of(NearestSearch nearest, String words) {
        return new HybridSearch(nearest.search.with("text", words));
    }

    /** With a structured query, as docs/text.md gives it. */
    public static HybridSearch ofJson(NearestSearch nearest, String query) {
        return new HybridSearch(nearest.search.with("text_json", query));
    }

    /** A copy that searches this column, and not those that have an INVERTED index. */
    public HybridSearch textColumn(String column) {
        return new HybridSearch(search.with("text_column", column));
    }

    @Override
    public String toString() {
        return search.toString();
    }
}
