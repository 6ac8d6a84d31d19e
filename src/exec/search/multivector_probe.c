/* Each of the query's vectors finds its nearest entries. Where it finds none of a row's, that row
 * is taken to be as far from it as the farthest entry that it did find. So a row's estimate is the
 * sum of those farthest distances, less what its own entries save. */
#include "exec/search/multivector_probe.h"

#include "base/sort.h"

enum { ENTRIES_PER_CANDIDATE = 4 };

typedef struct saving {
    uint32_t vector; /* of the query */
    float distance;
} saving;

typedef struct gatherer {
    const pn_ivf_probe *probe;
    pn_ivf_worker *worker;
    pn_buffer savings; /* of pn_keyed: a place and a saving; by vector, and then nearest first */
    double farthest;   /* summed over the vectors */
    uint64_t found;
} gatherer;

static pennon_status add_savings(gatherer *self, uint32_t vector, pn_top_k *entries,
                                 pennon_error *error) {
    pn_top_k_sort(entries);
    size_t count = entries->count;
    self->found = pn_max(self->found, count);
    while (count && isinf(entries->rows[count - 1].distance)) count--;
    if (count == 0) return PENNON_OK;
    const float farthest = entries->rows[count - 1].distance;
    self->farthest += farthest;
    for (const pn_neighbour *entry = entries->rows; entry < entries->rows + count; entry++) {
        const saving saved = {vector, farthest - entry->distance};
        const pn_keyed next = {entry->row_id, pn_load(&saved, sizeof saved)};
        PN_TRY(pn_buffer_append(&self->savings, &next, sizeof next, error));
    }
    return PENNON_OK;
}

static pennon_status probe_vector(gatherer *self, uint32_t vector, const double *numbers,
                                  uint64_t count, pennon_error *error) {
    pn_arena arena = {0};
    pn_ivf_query query;
    pn_top_k entries = {.k = count};
    pn_ivf_probe probe = *self->probe;
    probe.query = &query;
    probe.ef = pn_max(probe.ef, count);
    pennon_status status = pn_run_check(probe.run, error);
    if (status == PENNON_OK)
        status = pn_ivf_query_prepare(probe.source->model, numbers, &arena, &query, error);
    if (status == PENNON_OK) status = pn_ivf_probe_run(&probe, self->worker, &entries, error);
    if (status == PENNON_OK) status = add_savings(self, vector, &entries, error);
    pn_top_k_release(&entries);
    pn_arena_release(&arena);
    return status;
}

static pennon_status offer_rows(gatherer *self, pn_top_k *pool, pennon_error *error) {
    const size_t count = self->savings.size / sizeof(pn_keyed);
    if (count == 0) return PENNON_OK;
    if (count > UINT32_MAX) return pn_out_of_memory(error);
    PN_TRY(pn_buffer_reserve(&self->savings, self->savings.size, error));
    pn_keyed *all = (pn_keyed *)self->savings.data;
    pn_sort_keyed(all, all + count, count);
    for (size_t at = 0; at < count;) {
        const uint64_t place = all[at].key;
        double estimate = self->farthest;
        for (uint32_t last = UINT32_MAX; at < count && all[at].key == place; at++) {
            saving saved;
            memcpy(&saved, &all[at].item, sizeof saved);
            if (saved.vector != last) estimate -= saved.distance;
            last = saved.vector;
        }
        PN_TRY(pn_top_k_offer(pool, (pn_neighbour){(float)estimate, place, 0}, error));
    }
    return PENNON_OK;
}

pennon_status pn_multivector_probe_run(const pn_ivf_probe *probe, const pn_search *search,
                                       pn_ivf_worker *worker, pn_top_k *pool, uint64_t *found,
                                       pennon_error *error) {
    gatherer self = {probe, worker, .savings.memory = probe->run->context->memory};
    pennon_status status = PENNON_OK;
    for (size_t i = 0; status == PENNON_OK && i < search->vectors_per_query; i++)
        status = probe_vector(&self, (uint32_t)i, search->queries + i * search->dimension,
                              pn_times(pool->k, ENTRIES_PER_CANDIDATE), error);
    if (status == PENNON_OK) status = offer_rows(&self, pool, error);
    *found = self.found;
    pn_buffer_release(&self.savings);
    return status;
}
