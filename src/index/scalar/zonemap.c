/* A ZONEMAP has the bounds of each zone's values.
 *
 *   zonemap.lance   min, max, null_count, nan_count, and the columns of index/scalar/zones.h
 *
 * A bound that is null, or in version 0 a NaN, is not known. */
#include <math.h>

#include "index/scalar/zones.h"

enum { MIN = PN_ZONE_COLUMNS, MAX, NULL_COUNT, NAN_COUNT };

static pennon_status read_zones(pn_scalar_probe *probe, pn_rows all, pn_index_part *out) {
    static const char *const NAMES[] = {[MIN] = "min", "max", "null_count", "nan_count"};
    static const pn_type COUNT = {.id = PN_UINT32};
    for (size_t i = MIN; i <= NAN_COUNT; i++)
        PN_TRY(pn_scalar_probe_read(probe, NAMES[i], i <= MAX ? probe->question->type : &COUNT, all,
                                    &out->columns[i]));
    return pn_zones_read(probe, all, out);
}

static pn_value bound_at(const pn_scalar_probe *probe, const pn_index_part *zones, size_t column,
                         size_t zone) {
    pn_value bound = pn_value_at(&zones->columns[column], probe->question->type, zone);
    return bound.kind == PN_VALUE_FLOAT && isnan(bound.real) ? pn_value_null() : bound;
}

static bool may_match(const pn_scalar_probe *probe, const pn_index_part *zones, size_t zone) {
    const uint64_t nulls = pn_zone_number(zones, NULL_COUNT, zone);
    const uint64_t nans = pn_zone_number(zones, NAN_COUNT, zone);
    const uint64_t length = pn_zone_number(zones, PN_ZONE_LENGTH, zone);
    const pn_block block = {.has_nulls = nulls != 0,
                            .has_nans = nans && pn_is_float(probe->question->type->id),
                            .has_others = nulls + nans != length,
                            .low = bound_at(probe, zones, MIN, zone),
                            .high = bound_at(probe, zones, MAX, zone)};
    return pn_question_judge(probe->question, &block) != PN_NONE_PASS;
}

static pennon_status search(pn_scalar_probe *probe, const pn_index_part *zones) {
    return pn_zones_search(probe, zones, may_match, probe->segment->version > 0);
}

const pn_scalar_kind pn_zonemap_kind = {PN_ZONEMAP_FILE, read_zones, search, .is_loose = true};
