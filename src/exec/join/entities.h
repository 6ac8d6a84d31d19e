/* The keys and times that a point-in-time join is asked about, in the types that they were given.
 */
#ifndef PN_EXEC_JOIN_ENTITIES_H
#define PN_EXEC_JOIN_ENTITIES_H

#include "arrow/array.h"
#include "pennon/arrow_c.h"

/* Starts as {0}. */
typedef struct pn_entities {
    pn_arena arena;
    pn_field schema; /* the keys, and then the time */
    size_t count;
    pn_buffer slices; /* of pn_array */
} pn_entities;

/* Reads the stream to its end; it stays the caller's. `names` are those of the columns to keep, or
 * NULL if it has just those. The caller releases *entities, also after a failure. */
PN_STATUS pn_entities_read(pn_entities *entities, pn_memory *memory,
                           struct ArrowArrayStream *stream, const char *const *names,
                           size_t key_count, pennon_error *error);
void pn_entities_release(pn_entities *entities);

/* Whether they can be looked for in these columns of a table. */
PN_STATUS pn_entities_check(const pn_entities *entities, const pn_field *stored_keys,
                            pennon_error *error);

/* As an Arrow IPC stream, and back. */
PN_STATUS pn_entities_save(const pn_entities *entities, pn_buffer *out, pennon_error *error);
PN_STATUS pn_entities_load(pn_entities *entities, pn_bytes saved, size_t key_count,
                           pennon_error *error);

#endif
