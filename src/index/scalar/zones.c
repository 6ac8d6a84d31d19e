#include "index/scalar/zones.h"

#include <stdlib.h>

#include "base/sort.h"

typedef struct pruner {
    pn_scalar_probe *probe;
    const pn_index_part *zones;
    pn_zone_test *may_match;
    bool count_deleted;
} pruner;

/* Some writers add the zones of a rewritten fragment after its old ones. */
static pennon_status check_order(pn_scalar_probe *probe, const pn_array *fragment_ids) {
    PN_TRY(
        pn_buffer_reset(&probe->positions, fragment_ids->length * sizeof(uint32_t), probe->error));
    uint32_t *runs = (uint32_t *)probe->positions.data;
    size_t count = 0;
    for (size_t zone = 0; zone < fragment_ids->length; zone++) {
        const uint32_t id = (uint32_t)pn_uint_at(fragment_ids->values.data, 8, zone);
        if (count == 0 || runs[count - 1] != id) runs[count++] = id;
    }
    qsort(runs, count, sizeof *runs, pn_compare_u32);
    for (size_t i = 1; i < count; i++) {
        if (runs[i] == runs[i - 1])
            return pn_unsupported(probe->error, PENNON_REASON_ENCODING, PN_DISAGREEMENT);
    }
    return PENNON_OK;
}

pennon_status pn_zones_read(pn_scalar_probe *probe, pn_rows all, pn_index_part *out) {
    static const char *const NAMES[PN_ZONE_COLUMNS] = {"fragment_id", "zone_start", "zone_length"};
    for (size_t i = 0; i < PN_ZONE_COLUMNS; i++)
        PN_TRY(pn_scalar_probe_read(probe, NAMES[i], &(pn_type){.id = PN_UINT64}, all,
                                    &out->columns[i]));
    return check_order(probe, &out->columns[PN_ZONE_FRAGMENT]);
}

/* Early writers did not count deleted rows, and let one fragment's zones run on into the next. So
 * of theirs, only zones that add up to their whole fragment are taken to be in place. */
static pennon_status check_places(const pruner *self, pn_entries some, const pn_fragment *fragment,
                                  bool *are_in_place) {
    uint64_t end = 0, sum = 0;
    bool fit = true;
    for (size_t zone = some.first; fit && zone < some.first + some.count; zone++) {
        const uint64_t start = pn_zone_number(self->zones, PN_ZONE_START, zone);
        const uint64_t length = pn_zone_number(self->zones, PN_ZONE_LENGTH, zone);
        fit = start >= end && pn_within(start, length, fragment->rows);
        end = start + length;
        sum += length;
    }
    *are_in_place = self->count_deleted || sum == fragment->rows;
    if (fit && (*are_in_place || !(self->probe->segment->doubts & PN_MAY_HAVE_OLD_KEYS)))
        return PENNON_OK;
    return pn_corrupt(self->probe->error, "its zones do not fit fragment %" PRIu32, fragment->id);
}

static pennon_status rule_out(const pruner *self, pn_entries some) {
    pn_scalar_probe *probe = self->probe;
    const pn_index_part *zones = self->zones;
    const pn_fragment *fragment =
        pn_snapshot_fragment(probe->snapshot, pn_zone_number(zones, PN_ZONE_FRAGMENT, some.first));
    bool are_in_place = false;
    if (fragment) PN_TRY(check_places(self, some, fragment, &are_in_place));
    pn_row_set *found = pn_scalar_probe_found(probe, fragment);
    if (!found || !are_in_place) return PENNON_OK;
    for (size_t zone = some.first, limit = zone + some.count; zone < limit; zone++) {
        uint64_t first = pn_zone_number(zones, PN_ZONE_START, zone), end = first;
        for (; zone < limit && !self->may_match(probe, zones, zone); zone++)
            end = pn_zone_number(zones, PN_ZONE_START, zone) +
                  pn_zone_number(zones, PN_ZONE_LENGTH, zone);
        if (end - first == fragment->rows) {
            pn_row_set_reset(found, PN_NO_ROWS);
        } else if (end > first) {
            PN_TRY(pn_row_set_spell_out(found, fragment->rows, probe->error));
            pn_bitmap_fill(found->bits, first, end - first, false);
        }
    }
    return PENNON_OK;
}

pennon_status pn_zones_search(pn_scalar_probe *probe, const pn_index_part *zones,
                              pn_zone_test *may_match, bool count_deleted) {
    const pruner self = {probe, zones, may_match, count_deleted};
    for (size_t place = 0; place < probe->snapshot->fragment_count; place++) {
        if (probe->is_asked[place]) pn_row_set_reset(&probe->found[place], PN_ALL_ROWS);
    }
    const size_t total = zones->columns->length;
    for (size_t first = 0, end = 0; first < total; first = end) {
        const uint64_t id = pn_zone_number(zones, PN_ZONE_FRAGMENT, first);
        while (end < total && pn_zone_number(zones, PN_ZONE_FRAGMENT, end) == id) end++;
        PN_TRY(rule_out(&self, (pn_entries){first, end - first}));
    }
    return PENNON_OK;
}
