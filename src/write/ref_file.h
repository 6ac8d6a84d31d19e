/* What tags and branches share: the rule for their names, and their JSON files. */
#ifndef PN_WRITE_REF_FILE_H
#define PN_WRITE_REF_FILE_H

#include "base/wire/json.h"
#include "table/refs.h"
#include "table/snapshot.h"

#define PN_REF_NAME_RULE                                                                    \
    "a name has up to 200 ASCII letters, digits, '.', '-' and '_', without '..', a dot at " \
    "either end, or '.lock' at the end"

/* With `has_parts`, slashes may join several such names. */
bool pn_is_ref_name(const char *name, bool has_parts);

bool pn_ref_is(pn_ref ref, const pn_snapshot *version);

/* Makes a failure PENNON_OUTCOME_UNKNOWN, for a step after which a ref may have changed. */
PN_STATUS pn_ref_in_doubt(pennon_status status, pennon_error *error);

/* *out is NULL if there is no such file, or if it holds no object. */
PN_STATUS pn_ref_file_read(const pn_table *table, pn_ref_kind kind, const char *name, json_t **out,
                           pennon_error *error);

/* Both take `content`, where NULL means that memory ran out. */
PN_STATUS pn_ref_file_create(const pn_table *table, pn_ref_kind kind, const char *name,
                             json_t *content, bool *exists, pennon_error *error);
PN_STATUS pn_ref_file_replace(const pn_table *table, pn_ref_kind kind, const char *name,
                              json_t *content, pennon_error *error);

/* An unknown name fails as in pn_ref_read(). A damaged file is deleted like any other. */
PN_STATUS pn_ref_file_delete(const pn_table *table, pn_ref_kind kind, const char *name,
                             pennon_error *error);

#endif
