/* A ZONEMAP sums up stretches of each fragment's physical rows, its zones.
 *
 *   zonemap.lance   min, max, null_count, nan_count, fragment_id, zone_start, zone_length
 *
 * A bound that is null, or in version 0 a NaN, is not known. Only what a zone rules out is left
 * out, so a fragment that compaction made after the zones were written keeps all its rows. */
#include <math.h>
#include <stdlib.h>

#include "base/sort.h"
#include "index/scalar/scalar_probe.h"

enum { MIN, MAX, NULL_COUNT, NAN_COUNT, FRAGMENT, START, LENGTH };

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

static pennon_status read_zones(pn_scalar_probe *probe, pn_rows all, pn_index_part *out) {
    static const char *const NAMES[PN_PART_COLUMNS] = {
        "min", "max", "null_count", "nan_count", "fragment_id", "zone_start", "zone_length"};
    for (size_t i = 0; i < PN_PART_COLUMNS; i++) {
        const pn_type count = {.id = i < FRAGMENT ? PN_UINT32 : PN_UINT64};
        PN_TRY(pn_scalar_probe_read(probe, NAMES[i], i <= MAX ? probe->question->type : &count, all,
                                    &out->columns[i]));
    }
    return check_order(probe, &out->columns[FRAGMENT]);
}

static uint64_t number_at(const pn_index_part *zones, size_t column, size_t zone) {
    return pn_uint_at(zones->columns[column].values.data, zones->columns[column].width, zone);
}

static pn_value bound_at(const pn_scalar_probe *probe, const pn_index_part *zones, size_t column,
                         size_t zone) {
    pn_value bound = pn_value_at(&zones->columns[column], probe->question->type, zone);
    return bound.kind == PN_VALUE_FLOAT && isnan(bound.real) ? pn_value_null() : bound;
}

static bool may_match(const pn_scalar_probe *probe, const pn_index_part *zones, size_t zone) {
    uint64_t nulls = number_at(zones, NULL_COUNT, zone), nans = number_at(zones, NAN_COUNT, zone);
    const pn_block block = {.has_nulls = nulls != 0,
                            .has_nans = nans && pn_is_float(probe->question->type->id),
                            .has_others = nulls + nans != number_at(zones, LENGTH, zone),
                            .low = bound_at(probe, zones, MIN, zone),
                            .high = bound_at(probe, zones, MAX, zone)};
    return pn_question_judge(probe->question, &block) != PN_NONE_PASS;
}

/* Early writers of version 0 did not count deleted rows, and let one fragment's zones run on into
 * the next. So there, only zones that add up to their whole fragment are taken to be in place. */
static pennon_status check_places(const pn_scalar_probe *probe, const pn_index_part *zones,
                                  pn_entries some, const pn_fragment *fragment,
                                  bool *are_in_place) {
    uint64_t end = 0, sum = 0;
    bool fit = true;
    for (size_t zone = some.first; fit && zone < some.first + some.count; zone++) {
        uint64_t start = number_at(zones, START, zone), length = number_at(zones, LENGTH, zone);
        fit = start >= end && pn_within(start, length, fragment->rows);
        end = start + length;
        sum += length;
    }
    *are_in_place = probe->segment->version > 0 || sum == fragment->rows;
    if (fit && (*are_in_place || !(probe->segment->doubts & PN_MAY_HAVE_OLD_KEYS)))
        return PENNON_OK;
    return pn_corrupt(probe->error, "its zones do not fit fragment %" PRIu32, fragment->id);
}

static pennon_status rule_out(pn_scalar_probe *probe, const pn_index_part *zones, pn_entries some) {
    const pn_fragment *fragment =
        pn_snapshot_fragment(probe->snapshot, number_at(zones, FRAGMENT, some.first));
    bool are_in_place = false;
    if (fragment) PN_TRY(check_places(probe, zones, some, fragment, &are_in_place));
    pn_row_set *found = pn_scalar_probe_found(probe, fragment);
    if (!found || !are_in_place) return PENNON_OK;
    for (size_t zone = some.first, limit = zone + some.count; zone < limit; zone++) {
        uint64_t first = number_at(zones, START, zone), end = first;
        for (; zone < limit && !may_match(probe, zones, zone); zone++)
            end = number_at(zones, START, zone) + number_at(zones, LENGTH, zone);
        if (end - first == fragment->rows) {
            pn_row_set_reset(found, PN_NO_ROWS);
        } else if (end > first) {
            PN_TRY(pn_row_set_spell_out(found, fragment->rows, probe->error));
            pn_bitmap_fill(found->bits, first, end - first, false);
        }
    }
    return PENNON_OK;
}

static pennon_status search(pn_scalar_probe *probe, const pn_index_part *zones) {
    for (size_t place = 0; place < probe->snapshot->fragment_count; place++) {
        if (probe->is_asked[place]) pn_row_set_reset(&probe->found[place], PN_ALL_ROWS);
    }
    const size_t total = zones->columns->length;
    for (size_t first = 0, end = 0; first < total; first = end) {
        while (end < total && number_at(zones, FRAGMENT, end) == number_at(zones, FRAGMENT, first))
            end++;
        PN_TRY(rule_out(probe, zones, (pn_entries){first, end - first}));
    }
    return PENNON_OK;
}

const pn_scalar_kind pn_zonemap_kind = {PN_ZONEMAP_FILE, read_zones, .search = search};
