#include "vector/metric.h"

#include <strings.h>

#include "vector/column.h"

static const char *const names[] = {
    [PN_L2] = "l2", [PN_COSINE] = "cosine", [PN_DOT] = "dot", [PN_HAMMING] = "hamming"};

const char *pn_metric_name(pn_metric metric) { return names[metric]; }

pennon_status pn_metric_named(const char *name, pn_metric *out, pennon_error *error) {
    for (size_t i = 0; i < PN_COUNT(names); i++) {
        if (strcasecmp(name, names[i]) != 0) continue;
        *out = (pn_metric)i;
        return PENNON_OK;
    }
    return pn_invalid(error, "unknown metric '%.100s'; the metrics are l2, cosine, dot and hamming",
                      name);
}

pennon_status pn_metric_for(const pn_field *column, const char *name, size_t dimension,
                            pn_metric *out, pennon_error *error) {
    pn_vector_column vectors;
    PN_TRY(pn_vector_column_of(column, &vectors, error));
    if (dimension && vectors.dimension && dimension != vectors.dimension)
        return pn_invalid(error,
                          "the query has %zu number%s, but column '%s' holds vectors of %zu; give "
                          "a query of that length",
                          dimension, dimension == 1 ? "" : "s", vectors.name, vectors.dimension);

    bool holds_bytes = vectors.element == PN_ELEMENT_UINT8;
    *out = holds_bytes ? PN_HAMMING : PN_L2;
    if (name) PN_TRY(pn_metric_named(name, out, error));
    if (*out == PN_HAMMING && !holds_bytes)
        return pn_invalid(error,
                          "the hamming metric needs vectors of uint8, which column '%s' does not "
                          "hold; use l2, cosine or dot",
                          vectors.name);
    return PENNON_OK;
}
