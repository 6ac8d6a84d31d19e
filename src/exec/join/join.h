/* A join is a scan and a take. The scan reads keys and times, pruned by both, and picks the winning
 * rows; the take reads the columns of those. */
#ifndef PN_EXEC_JOIN_JOIN_H
#define PN_EXEC_JOIN_JOIN_H

#include "exec/join/timeline.h"
#include "exec/scan/scan.h"

/* The columns that its scan returns. The created time, if there is one, follows the keys. */
enum { PN_JOIN_ADDRESS, PN_JOIN_TIME, PN_JOIN_KEYS };

typedef struct pn_join {
    const pn_snapshot *snapshot;
    const pn_field *columns;
    size_t key_count;
    bool has_created;
    pn_nanos start, end; /* no row outside these times can win */

    const pn_timeline *entities; /* NULL: each key's latest row wins, and the rest does not apply */
    pn_nanos ttl;
    bool created_by_entity_time;
} pn_join;

/* Runs `scan` at once, and yields the winners' rows of `output`, which outlives the producer. After
 * a failure *out is NULL, or has to be closed. */
PN_STATUS pn_join_start(pn_run *run, const pn_join *join, const pn_scan *scan,
                        const pn_projection *output, pn_producer **out, pennon_error *error);

/* The two ways to win. Each fills `rows` with a pn_address for every row of the result, whose
 * fragment is NULL for a row of nulls. */
PN_STATUS pn_find_rows_in_time(pn_run *run, const pn_join *join, const pn_scan *scan,
                               pn_buffer *rows, pennon_error *error);
PN_STATUS pn_find_latest_rows(pn_run *run, const pn_join *join, const pn_scan *scan,
                              pn_buffer *rows, pennon_error *error);

/* Keeps each key's newest row of its input, in table order. The input has `columns`, which are
 * kept, and then the join's, with each row's _rowoffset in the place of its address. */
PN_STATUS pn_latest_add(pn_run *run, const pn_join *join, const pn_type *columns,
                        pn_producer **chain, pennon_error *error);

#endif
