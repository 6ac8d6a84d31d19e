/* What a search may ask for beside its k nearest rows. Both structs start as {0}. */
#ifndef PN_VECTOR_TUNING_H
#define PN_VECTOR_TUNING_H

#include "base/common.h"

/* From `lower` up to, but not including, `upper`. */
typedef struct pn_distance_range {
    bool has_lower, has_upper;
    float lower, upper;
} pn_distance_range;

static inline bool pn_is_too_near(const pn_distance_range *range, float distance) {
    return range->has_lower && distance < range->lower;
}

static inline bool pn_is_too_far(const pn_distance_range *range, float distance) {
    return range->has_upper && distance >= range->upper;
}

/* How hard to search an index. Where a number is 0, each query finds out for itself. */
typedef struct pn_tuning {
    uint64_t nprobes;
    uint64_t refine_factor;
    uint64_t ef;
    bool keeps_estimates; /* no row is rescored */
} pn_tuning;

#endif
