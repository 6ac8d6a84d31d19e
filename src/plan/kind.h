/* What a kind of request does at each step of a read. To add a kind, write a file in plan/kinds
 * with its table and its public call, and list the table in kind.c. */
#ifndef PN_PLAN_KIND_H
#define PN_PLAN_KIND_H

#include "base/wire/json.h"
#include "plan/plan_part.h"

typedef struct pn_slice {
    uint64_t offset, limit;
} pn_slice;

struct pn_kind {
    const char *name;  /* in a plan's JSON: the value of "kind" */
    const char *title; /* in `explain`; NULL: the name */
    /* Of pn_query.own, which derived queries copy byte for byte, and of pn_query.state. */
    size_t own_size, state_size;

    /* Checks the request, and sets the query's projection and schemas. Its filter is bound. */
    pennon_status (*bind)(pn_query *query, pennon_error *error);
    /* Ends what `state` holds, and unless the query has a lender what `own` does. May be NULL. */
    void (*release)(pn_query *query);

    pennon_status (*split)(const pn_query *query, const pn_split_rule *rule, pn_splits *out,
                           pennon_error *error);
    /* Where splits are runs of a list in the request, not ranges of the table: that list's length.
     * Otherwise NULL. */
    size_t (*list_length)(const pn_query *query);

    /* Yields a split's output or, for a whole part, the result. *out starts as NULL, and if it is
     * set it has to be closed, also after a failure. */
    pennon_status (*start)(pn_plan_part *part, pn_run *run, pn_producer **out, pennon_error *error);
    /* How many rows that would be. May be NULL, if it takes reading them. */
    pennon_status (*count)(pn_plan_part *part, pn_run *run, uint64_t *out, pennon_error *error);
    /* Adds the final step to a chain that yields the splits' outputs. NULL: they are the result. */
    pennon_status (*finish)(const pn_query *query, const pn_splits *splits, pn_run *run,
                            pn_producer **chain, pennon_error *error);

    /* Which top-level members of the JSON it sets, of those that not all kinds do. NULL ends it. */
    const char *const *members;
    /* "filter", "use_index" and its own object's "split_schema" are done for it. */
    pennon_status (*write)(const pn_query *query, json_t **plan, pennon_error *error);
    void (*read)(pn_json_reader *in, const json_t *plan, pn_query *query);
    /* The member "final_step", which a plan that is read must agree with. NULL with `finish`. */
    json_t *(*describe_final_step)(const pn_query *query, const pn_splits *splits);

    /* Adds the lines between the columns and the splits; see plan/explain.h. */
    pennon_status (*explain)(const pn_query *query, pn_text *out, pennon_error *error);
    /* NULL with `finish`. */
    void (*explain_final_step)(const pn_query *query, const pn_splits *splits, pn_text *out);

    /* For hosts, and all may be NULL. Where pennon_plan_narrow() adds a condition on the result, or
     * NULL if nowhere; how it keeps no more rows than a limit; and pennon_plan_info.is_divisible.
     */
    pennon_expr **(*condition)(pn_query *query);
    void (*limit)(pn_query *query, uint64_t limit);
    bool (*is_divisible)(const pn_query *query);
    /* The offset and the limit in `own`, if the result is such a slice of the table's rows. */
    pn_slice *(*slice)(const pn_query *query);
};

extern const pn_kind pn_scan_kind, pn_take_kind, pn_nearest_kind, pn_hybrid_kind, pn_aggregate_kind,
    pn_latest_kind, pn_point_in_time_kind, pn_sort_kind;

extern const pn_kind pn_search_kind;

/* Ends with NULL. */
extern const pn_kind *const pn_kinds[];

/* NULL if there is none. */
const pn_kind *pn_kind_named(const char *name);
bool pn_kind_has(const pn_kind *kind, const char *member);

static inline const char *pn_kind_title(const pn_kind *kind) {
    return kind->title ? kind->title : kind->name;
}

#endif
