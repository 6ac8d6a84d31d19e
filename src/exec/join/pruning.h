/* Conditions that keep a join's scan from rows that cannot win. */
#ifndef PN_EXEC_JOIN_PRUNING_H
#define PN_EXEC_JOIN_PRUNING_H

#include "exec/join/join.h"

/* The scan's whole filter, which is NULL if there is no condition: `filter`, bounds on the time
 * and, with `lists_keys`, the entities' keys where an index serves them. `names` are those of the
 * join's columns in `schema`. */
PN_STATUS pn_join_filter(const pn_join *join, const pn_field *schema, const char *const *names,
                         const pennon_expr *filter, bool lists_keys, pennon_expr **out,
                         pennon_error *error);

/* The same with only the keys, of some top-level columns. Rows with other keys may pass too. */
PN_STATUS pn_key_filter(const pn_snapshot *snapshot, const pn_field *columns,
                        const pn_key_set *keys, pennon_expr **out, pennon_error *error);

#endif
