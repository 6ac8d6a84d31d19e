#include "exec/search/text_merge.h"

#include <stdlib.h>

/* Which rows stay, of those so far and those of the next clause. */
typedef struct merge_rule {
    bool keeps_old, keeps_new, keeps_common;
    bool takes_best; /* of a common row's scores; otherwise the new one is added */
    float factor;    /* this many times */
} merge_rule;

static merge_rule rule_for(const pn_text_query *query, size_t clause) {
    if (clause == 0 || query->kind == PN_TEXT_MULTI_MATCH)
        return (merge_rule){true, true, true, .takes_best = true};
    if (query->kind == PN_TEXT_BOOST)
        return (merge_rule){.keeps_old = true, .keeps_common = true, .factor = -query->boost};
    if (clause < query->must_count) return (merge_rule){.keeps_common = true, .factor = 1};
    if (clause >= query->must_count + query->should_count) return (merge_rule){.keeps_old = true};
    return (merge_rule){true, query->must_count == 0, true, .factor = 1};
}

static int compare_addresses(const void *a, const void *b) {
    const uint64_t left = ((const pn_neighbour *)a)->address;
    const uint64_t right = ((const pn_neighbour *)b)->address;
    return (left > right) - (left < right);
}

void pn_sort_by_address(pn_top_k *list) {
    size_t sorted = 1;
    while (sorted < list->count && list->rows[sorted - 1].address < list->rows[sorted].address)
        sorted++;
    if (sorted < list->count) qsort(list->rows, list->count, sizeof *list->rows, compare_addresses);
}

pennon_status pn_merge_clause(const pn_text_query *query, size_t clause, const pn_top_k *more,
                              pn_top_k *rows, pennon_error *error) {
    const merge_rule rule = rule_for(query, clause);
    if (more->count == 0 && rule.keeps_old) return PENNON_OK;
    pn_neighbour *merged = pn_malloc((rows->count + more->count) * sizeof *merged);
    if (!merged) return pn_out_of_memory(error);
    size_t count = 0;
    for (size_t i = 0, j = 0; i < rows->count || j < more->count;) {
        const int order = i == rows->count   ? 1
                          : j == more->count ? -1
                                             : compare_addresses(&rows->rows[i], &more->rows[j]);
        pn_neighbour row = order > 0 ? more->rows[j] : rows->rows[i];
        if (order == 0)
            row.distance = rule.takes_best ? fminf(row.distance, more->rows[j].distance)
                                           : row.distance + rule.factor * more->rows[j].distance;
        if (order == 0 ? rule.keeps_common : order < 0 ? rule.keeps_old : rule.keeps_new)
            merged[count++] = row;
        i += order <= 0;
        j += order >= 0;
    }
    pn_free(rows->rows);
    *rows = (pn_top_k){rows->k, count, count, merged};
    return PENNON_OK;
}

pennon_status pn_check_scores(const pn_top_k *list, pennon_error *error) {
    for (size_t i = 0; i < list->count; i++) {
        if (!isfinite(list->rows[i].distance))
            return pn_invalid(error, "the query's boosts make a score too large for float32");
    }
    return PENNON_OK;
}
