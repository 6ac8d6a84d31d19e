/* What the two kinds of join share: the rule by which one row is newer than another, and the scan
 * that finds the winners. */
#ifndef PN_PLAN_KINDS_JOIN_H
#define PN_PLAN_KINDS_JOIN_H

#include "exec/join/join.h"
#include "pennon/join.h"
#include "plan/kind.h"
#include "plan/request.h"

/* The first member of pn_query.own. */
typedef struct pn_join_rule {
    size_t key_count;
    const char *const *keys;
    const char *time, *created; /* the second may be NULL */
} pn_join_rule;

/* The first member of pn_query.state. */
typedef struct pn_bound_join {
    pn_join join;
    const char **names; /* of the join's columns, as the table spells them */
    pn_projection scanned;
} pn_bound_join;

typedef struct pn_optional_time {
    bool is_given;
    pennon_time time;
} pn_optional_time;

static inline pn_nanos pn_nanos_or(pn_optional_time given, pn_nanos otherwise) {
    if (!given.is_given) return otherwise;
    return (pn_nanos)given.time.seconds * PN_NANOS_PER_SECOND + given.time.nanoseconds;
}

typedef struct pn_join_options {
    pn_column_options output;
    const char *filter;
    const pennon_expr *filter_expr;
    uint64_t no_index;
    pn_join_rule rule;
} pn_join_options;
#define PN_JOIN_OPTIONS(of)                   \
    ((pn_join_options){PN_COLUMN_OPTIONS(of), \
                       (of)->filter,          \
                       (of)->filter_expr,     \
                       (of)->no_index,        \
                       {pn_capped((of)->key_count), (of)->keys, (of)->time, (of)->created}})

PN_STATUS pn_join_read_options(pn_query *query, pn_join_options options, pennon_error *error);
PN_STATUS pn_join_read_time(const char *name, pennon_time time, uint64_t is_given,
                            pn_optional_time *out, pennon_error *error);

/* Binds the columns and the rule. The join's times are left to the kind. */
PN_STATUS pn_join_bind(pn_query *query, pennon_error *error);

/* The filter of a join's scan. Starts as {0}, and is released also after a failure. */
typedef struct pn_join_pruning {
    pennon_expr *condition;
    pn_filter *filter;
} pn_join_pruning;

PN_STATUS pn_join_prune(const pn_query *query, const pn_join *join, pn_join_pruning *out,
                        pennon_error *error);
void pn_join_pruning_release(pn_join_pruning *pruning);

/* As pn_kind.start, with the columns of `output`. */
PN_STATUS pn_join_run(pn_plan_part *part, pn_run *run, const pn_join *join,
                      const pn_projection *output, pn_producer **out, pennon_error *error);

json_t *pn_join_rule_json(const pn_query *query);
void pn_join_read_rule(pn_json_reader *in, const json_t *json, pn_query *query);
json_t *pn_time_json(pn_optional_time time);
pn_optional_time pn_read_time(pn_json_reader *in, const json_t *owner, const char *key);

void pn_join_explain_rule(const pn_query *query, pn_text *out);
PN_STATUS pn_join_explain_scan(const pn_query *query, const pn_join *join, pn_text *out,
                               pennon_error *error);

#endif
