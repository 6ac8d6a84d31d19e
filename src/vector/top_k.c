#include "vector/top_k.h"

#include <stdlib.h>

#include "base/alloc.h"

static bool is_nearer(const pn_neighbour *a, const pn_neighbour *b) {
    return a->distance != b->distance ? a->distance < b->distance : a->row_id < b->row_id;
}

/* Puts `row` in the place `at`, or below it if its children are farther. */
static void sift_down(pn_top_k *top, size_t at, pn_neighbour row) {
    for (size_t child = at * 2 + 1; child < top->count; at = child, child = at * 2 + 1) {
        if (child + 1 < top->count && is_nearer(&top->rows[child], &top->rows[child + 1])) child++;
        if (!is_nearer(&row, &top->rows[child])) break;
        top->rows[at] = top->rows[child];
    }
    top->rows[at] = row;
}

static pennon_status grow(pn_top_k *top, pennon_error *error) {
    size_t capacity = pn_min(top->k, pn_max(16, top->capacity * 2));
    pn_neighbour *rows = pn_realloc(top->rows, capacity * sizeof *rows);
    if (!rows) return pn_out_of_memory(error);
    top->rows = rows;
    top->capacity = capacity;
    return PENNON_OK;
}

pennon_status pn_top_k_offer(pn_top_k *top, pn_neighbour row, pennon_error *error) {
    if (top->count == top->k) {
        if (top->count && is_nearer(&row, &top->rows[0])) sift_down(top, 0, row);
        return PENNON_OK;
    }
    if (top->count == top->capacity) PN_TRY(grow(top, error));
    top->rows[top->count++] = row;
    if (top->count == top->k)
        for (size_t at = top->count / 2; at-- > 0;) sift_down(top, at, top->rows[at]);
    return PENNON_OK;
}

static int compare(const void *a, const void *b) { return is_nearer(b, a) - is_nearer(a, b); }

void pn_top_k_sort(pn_top_k *top) {
    if (top->count) qsort(top->rows, top->count, sizeof *top->rows, compare);
}

void pn_top_k_release(pn_top_k *top) {
    pn_free(top->rows);
    *top = (pn_top_k){.k = top->k};
}
