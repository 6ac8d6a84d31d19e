#include "plan/kind.h"

const pn_kind *const pn_kinds[] = {
    &pn_scan_kind,   &pn_take_kind,          &pn_nearest_kind, &pn_hybrid_kind, &pn_aggregate_kind,
    &pn_latest_kind, &pn_point_in_time_kind, &pn_search_kind,  &pn_sort_kind,   NULL};

const pn_kind *pn_kind_named(const char *name) {
    const pn_kind *const *kind = pn_kinds;
    while (*kind && strcmp((*kind)->name, name) != 0) kind++;
    return *kind;
}

bool pn_kind_has(const pn_kind *kind, const char *member) {
    const char *const *own = kind->members;
    while (*own && strcmp(*own, member) != 0) own++;
    return *own != NULL;
}
