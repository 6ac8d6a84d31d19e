/* The entities of a point-in-time join, ordered by key and then by time. Once built it never
 * changes.
 *
 *   entity   0     1     2     3          starts    0           3     4
 *   key      a     b     a     a    ->    moments   1:2  5:0  8:3 | 7:1     (time:entity)
 *   time     5     7     1     8
 *
 * An entity with a null key or time has no moment. */
#ifndef PN_EXEC_JOIN_TIMELINE_H
#define PN_EXEC_JOIN_TIMELINE_H

#include "base/sort.h"
#include "compute/key_set.h"
#include "compute/keys.h"
#include "exec/join/entities.h"

typedef struct pn_timeline {
    size_t entity_count;
    pn_key_set keys;
    pn_buffer starts;  /* of uint32_t: each key's first moment, and then how many there are */
    pn_buffer moments; /* of pn_keyed: pn_key_of_signed() of the ticks, and the entity */
    int64_t tick_nanos;
    pn_nanos earliest, latest; /* the wrong way round if there is no moment */
} pn_timeline;

/* Of a range of the entities. `stored_keys` are the table's columns that their keys are looked for
 * in. The caller releases *timeline, also after a failure. */
PN_STATUS pn_timeline_build(pn_timeline *timeline, pn_memory *memory, const pn_entities *entities,
                            pn_rows rows, const pn_field *stored_keys, pennon_error *error);
/* Accepts {0}. */
void pn_timeline_release(pn_timeline *timeline);

static inline size_t pn_timeline_moment_count(const pn_timeline *timeline) {
    return timeline->moments.size / sizeof(pn_keyed);
}

static inline pn_nanos pn_timeline_time(const pn_timeline *timeline, size_t moment) {
    const pn_keyed *moments = (const pn_keyed *)timeline->moments.data;
    return (pn_nanos)pn_signed_of_key(moments[moment].key) * timeline->tick_nanos;
}

#endif
