/* Zones: the stretches of a fragment's physical rows that a ZONEMAP or a BLOOMFILTER sums up. Their
 * files have a row for each, with the columns fragment_id, zone_start and zone_length.
 *
 * Only what a zone rules out is left out, so a fragment that compaction made after the zones were
 * written keeps all its rows. */
#ifndef PN_INDEX_SCALAR_ZONES_H
#define PN_INDEX_SCALAR_ZONES_H

#include "index/scalar/scalar_probe.h"

/* The columns of a summary of zones. A kind's own follow. */
enum { PN_ZONE_FRAGMENT, PN_ZONE_START, PN_ZONE_LENGTH, PN_ZONE_COLUMNS };

PN_STATUS pn_zones_read(pn_scalar_probe *probe, pn_rows all, pn_index_part *out);

static inline uint64_t pn_zone_number(const pn_index_part *zones, size_t column, size_t zone) {
    return pn_uint_at(zones->columns[column].values.data, zones->columns[column].width, zone);
}

typedef bool pn_zone_test(const pn_scalar_probe *probe, const pn_index_part *zones, size_t zone);

/* Finds all rows but those of the zones that cannot match. `count_deleted` says that the writer is
 * known to have counted deleted rows when it placed them. */
PN_STATUS pn_zones_search(pn_scalar_probe *probe, const pn_index_part *zones,
                          pn_zone_test *may_match, bool count_deleted);

#endif
