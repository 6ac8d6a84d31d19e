/* The entities of a point-in-time join, ordered by key and then by time. Once read it never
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
#include "pennon/arrow_c.h"

typedef struct pn_timeline {
    size_t entity_count;
    pn_key_set keys;
    pn_buffer starts;  /* of uint32_t: each key's first moment, and then how many there are */
    pn_buffer moments; /* of pn_keyed: pn_key_of_signed() of the ticks, and the entity */
    int64_t tick_nanos;
    pn_nanos earliest, latest; /* the wrong way round if there is no moment */
} pn_timeline;

typedef struct pn_entity_columns {
    size_t key_count;
    const char *const *keys;
    const pn_field *stored_keys; /* the table's columns that they are looked for in */
    const char *time;
} pn_entity_columns;

/* Reads the stream to its end; it stays the caller's. The caller releases *timeline, which starts
 * as {0}, also after a failure. */
PN_STATUS pn_timeline_read(pn_timeline *timeline, pn_memory *memory,
                           struct ArrowArrayStream *entities, const pn_entity_columns *columns,
                           pennon_error *error);
void pn_timeline_release(pn_timeline *timeline);

static inline size_t pn_timeline_moment_count(const pn_timeline *timeline) {
    return timeline->moments.size / sizeof(pn_keyed);
}

static inline pn_nanos pn_timeline_time(const pn_timeline *timeline, size_t moment) {
    const pn_keyed *moments = (const pn_keyed *)timeline->moments.data;
    return (pn_nanos)pn_signed_of_key(moments[moment].key) * timeline->tick_nanos;
}

#endif
