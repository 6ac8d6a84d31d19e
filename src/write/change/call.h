/* One call that changes rows or columns. Each of the functions at the end does a whole one. */
#ifndef PN_WRITE_CHANGE_CALL_H
#define PN_WRITE_CHANGE_CALL_H

#include "pennon/change.h"
#include "write/fragments.h"
#include "write/rerun.h"
#include "write/table_scan.h"

typedef struct pn_change_call {
    pennon_change_options options;
    pn_target target;
    pn_write_progress progress;
    pennon_change_counters counters;
    const pn_run *reading; /* the pass that is under way, or NULL */
    pennon_dataset **out;  /* may be NULL */
} pn_change_call;

/* Enters the call's cancel scope. The call does not move, and is ended also after a failure. */
PN_STATUS pn_change_call_begin(pn_change_call *call, pennon_dataset *dataset,
                               const pennon_change_options *options, pennon_dataset **out,
                               pennon_error *error);
PN_STATUS pn_change_call_end(pn_change_call *call, pennon_status status, pennon_error *error);

/* Gives the change the call's tag, and sees it through. */
PN_STATUS pn_change_call_run(pn_change_call *call, pn_rerun rerun, pennon_error *error);

/* A whole pass over the request's rows, whose progress the caller hears of. */
PN_STATUS pn_change_call_scan(pn_change_call *call, const pn_table_request *request, pn_use_fn use,
                              void *user, pennon_error *error);

/* For files with the columns of a schema message. */
PN_STATUS pn_change_call_bind_spec(const pn_change_call *call, pn_arena *arena, pn_bytes schema,
                                   uint32_t minor, pn_write_spec *out, pennon_error *error);

/* `filter` is as it was parsed, and may be NULL for an update. */
PN_STATUS pn_update_rows(pn_change_call *call, const pennon_assignment *assignments, size_t count,
                         const pennon_expr *filter, pennon_error *error);
PN_STATUS pn_delete_rows(pn_change_call *call, const pennon_expr *filter, pennon_error *error);
PN_STATUS pn_delete_addresses(pn_change_call *call, const uint64_t *addresses, size_t count,
                              pennon_error *error);
PN_STATUS pn_upsert_rows(pn_change_call *call, pn_input *input, const pennon_upsert *upsert,
                         pennon_error *error);
PN_STATUS pn_add_columns(pn_change_call *call, const pennon_new_columns *columns,
                         pennon_error *error);
/* By position if `key` is NULL. */
PN_STATUS pn_merge_columns(pn_change_call *call, pn_input *input, const char *key,
                           const char *data_key, pennon_error *error);

typedef enum pn_field_change { PN_DROP_FIELD, PN_RENAME_FIELD, PN_ALLOW_NULLS } pn_field_change;

/* Only a renaming has `new_names`. */
PN_STATUS pn_project_columns(pn_change_call *call, pn_field_change kind, const char *const *names,
                             const char *const *new_names, size_t count, pennon_error *error);

#endif
