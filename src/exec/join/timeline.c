#include "exec/join/timeline.h"

#include "arrow/select.h"
#include "runtime/cancel_scope.h"

enum { KEYS_BETWEEN_CHECKS = 4096 };

typedef struct builder {
    const pn_entities *entities;
    const pn_field *stored_keys;
    pn_timeline *timeline;
    pn_buffer arrivals; /* of pn_keyed: each entity's ticks, and the number of its key */
} builder;

static pennon_status add_arrivals(builder *self, pn_array *slice, pennon_error *error) {
    const pn_field *given = self->entities->schema.type.children;
    const size_t key_count = slice->child_count - 1;
    for (size_t i = 0; i < key_count; i++)
        PN_TRY(
            pn_keys_normalize(&slice->children[i], &given[i], &self->stored_keys[i].type, error));
    pn_array *ticks = &slice->children[key_count];
    PN_TRY(pn_ticks_normalize(ticks, &given[key_count], error));

    PN_TRY(pn_buffer_reserve(&self->arrivals, slice->length * sizeof(pn_keyed), error));
    pn_keyed *arrivals = (pn_keyed *)pn_buffer_end(&self->arrivals);
    for (size_t first = 0; first < slice->length; first += PN_KEY_BLOCK) {
        const pn_rows block = pn_rows_range(first, pn_min(slice->length - first, PN_KEY_BLOCK));
        uint32_t numbers[PN_KEY_BLOCK];
        PN_TRY(pn_key_set_add(&self->timeline->keys, slice->children, block, numbers, error));
        for (size_t i = 0, row = first; i < block.count; i++, row++)
            arrivals[row] = (pn_keyed){pn_key_of_signed(pn_ticks_at(ticks, row)),
                                       pn_array_is_valid(ticks, row) ? numbers[i] : PN_NO_KEY};
    }
    self->arrivals.size += slice->length * sizeof(pn_keyed);
    return PENNON_OK;
}

static pennon_status add_entities(builder *self, pn_rows wanted, pennon_error *error) {
    const pn_buffer *slices = &self->entities->slices;
    uint64_t first = 0;
    for (const pn_array *slice = (const pn_array *)slices->data; wanted.count; slice++) {
        const pn_rows rows = pn_rows_from(pn_rows_cut(&wanted, first + slice->length), first);
        first += slice->length;
        if (rows.count == 0) continue;
        PN_TRY(pn_cancel_scope_check(error));
        pn_array copy;
        pennon_status status = pn_array_init_like(&copy, slice, self->arrivals.memory, error);
        if (status == PENNON_OK) status = pn_array_append(&copy, slice, rows, error);
        if (status == PENNON_OK) status = add_arrivals(self, &copy, error);
        pn_array_release(&copy);
        PN_TRY(status);
    }
    return PENNON_OK;
}

/* A counting sort. Key k is counted two places up, so that filling in its moments moves the place
 * after k from its start to its end. */
static pennon_status group_by_key(pn_timeline *timeline, const pn_keyed *arrivals,
                                  pennon_error *error) {
    const size_t key_count = timeline->keys.count;
    PN_TRY(pn_buffer_append_zeros(&timeline->starts, (key_count + 2) * sizeof(uint32_t), error));
    uint32_t *starts = (uint32_t *)timeline->starts.data;
    for (size_t i = 0; i < timeline->entity_count; i++) {
        if (arrivals[i].item != PN_NO_KEY) starts[(size_t)arrivals[i].item + 2]++;
    }
    for (size_t k = 0; k < key_count; k++) starts[k + 2] += starts[k + 1];
    PN_TRY(pn_buffer_reset(&timeline->moments, starts[key_count + 1] * sizeof(pn_keyed), error));
    pn_keyed *moments = (pn_keyed *)timeline->moments.data;
    for (size_t i = 0; i < timeline->entity_count; i++) {
        if (arrivals[i].item != PN_NO_KEY)
            moments[starts[arrivals[i].item + 1]++] = (pn_keyed){arrivals[i].key, (uint32_t)i};
    }
    return PENNON_OK;
}

static pennon_status order_by_time(pn_timeline *timeline, pn_keyed *spare, pennon_error *error) {
    const uint32_t *starts = (const uint32_t *)timeline->starts.data;
    for (size_t k = 0; k < timeline->keys.count; k++) {
        if (k % KEYS_BETWEEN_CHECKS == 0) PN_TRY(pn_cancel_scope_check(error));
        if (starts[k] == starts[k + 1]) continue;
        pn_sort_keyed((pn_keyed *)timeline->moments.data + starts[k], spare,
                      starts[k + 1] - starts[k]);
        pn_nanos first = pn_timeline_time(timeline, starts[k]);
        pn_nanos last = pn_timeline_time(timeline, starts[k + 1] - 1);
        if (first < timeline->earliest) timeline->earliest = first;
        if (last > timeline->latest) timeline->latest = last;
    }
    return PENNON_OK;
}

pennon_status pn_timeline_build(pn_timeline *timeline, pn_memory *memory,
                                const pn_entities *entities, pn_rows rows,
                                const pn_field *stored_keys, pennon_error *error) {
    const pn_type *given = &entities->schema.type;
    const size_t key_count = given->child_count - 1;
    *timeline = (pn_timeline){.entity_count = rows.count,
                              .starts.memory = memory,
                              .moments.memory = memory,
                              .tick_nanos = pn_tick_nanos(&given->children[key_count].type),
                              .earliest = PN_FOREVER,
                              .latest = -PN_FOREVER};
    PN_TRY(pn_key_set_init(&timeline->keys, stored_keys, key_count, memory, error));
    builder self = {entities, stored_keys, timeline, .arrivals.memory = memory};
    PN_TRY(pn_buffer_reserve(&self.arrivals, rows.count * sizeof(pn_keyed), error));
    pennon_status status = add_entities(&self, rows, error);
    pn_keyed *arrivals = (pn_keyed *)self.arrivals.data;
    if (status == PENNON_OK) status = group_by_key(timeline, arrivals, error);
    if (status == PENNON_OK) status = order_by_time(timeline, arrivals, error);
    pn_buffer_release(&self.arrivals);
    return status;
}

void pn_timeline_release(pn_timeline *timeline) {
    pn_key_set_release(&timeline->keys);
    pn_buffer_release(&timeline->starts);
    pn_buffer_release(&timeline->moments);
}
