/* The JSON form of a plan, which docs/descriptor.md and docs/plan.schema.json define. */
#ifndef PN_PLAN_DESCRIPTOR_H
#define PN_PLAN_DESCRIPTOR_H

#include "base/wire/json.h"
#include "plan/splits.h"

/* It goes up only if a plan would mean something else to the releases that read this version. A new
 * feature is a new key, which those releases refuse where it is used. */
enum { PN_DESCRIPTOR_VERSION = 1 };

PN_STATUS pn_descriptor_write(const pn_query *query, const pn_splits *splits, bool include_secrets,
                              char **out, pennon_error *error);

/* A hash of what is read, but not of where from. */
PN_STATUS pn_descriptor_scan_id(const pn_query *query, const pn_splits *splits, uint64_t *out,
                                pennon_error *error);

/* `text` is not trusted. The query is bound, and has no dataset. */
PN_STATUS pn_descriptor_read(const char *text, size_t size, pn_query **query, pn_splits **splits,
                             pennon_error *error);

/* The member "final_step". This and the other builders return NULL when memory runs out; see
 * pn_json_put(). */
json_t *pn_descriptor_final_step(const pn_query *query, const pn_splits *splits);

/* The way to a table, which a write job has too: "uri", "storage_options", "catalog" and
 * "table_id". The first call refuses a pin that JSON cannot hold. */
PN_STATUS pn_pin_check_json(const pn_pin *pin, pennon_error *error);
json_t *pn_put_table(json_t *owner, const pn_pin *pin, bool include_secrets);
void pn_read_table(pn_json_reader *in, const json_t *owner, pn_pin *pin);

/* As text, because many readers of JSON keep only 53 bits of a number. */
json_t *pn_hash_json(uint64_t hash);
uint64_t pn_read_hash(pn_json_reader *in, const json_t *owner, const char *key);

/* The rest is for a kind's `write` and `read`. */

json_t *pn_count_json(uint64_t count);
json_t *pn_limit_json(uint64_t limit);
json_t *pn_names_json(const char *const *names, size_t count);
/* A final step that concatenates, skips and keeps. */
json_t *pn_slice_json(uint64_t offset, uint64_t limit);
/* `filter` may be NULL. */
PN_STATUS pn_put_filter(json_t **owner, const char *key, const pennon_expr *filter,
                        pennon_error *error);

const char *const *pn_read_names(pn_json_reader *in, const json_t *owner, const char *key,
                                 size_t *count);
void pn_read_filter(pn_json_reader *in, const json_t *owner, const char *key, pennon_expr **out);
/* As one that a later release may have written. `key` may be NULL. */
void pn_refuse_key(pn_json_reader *in, const char *key);

#define PN_REQUIRE(in, condition, ...) \
    PN_JSON_STEP(in, (condition) ? PENNON_OK : pn_invalid((in)->error, __VA_ARGS__))
#define PN_KNOW_ONLY(in, json, ...) \
    pn_refuse_key(in, pn_json_unknown_key(json, (const char *const[]){__VA_ARGS__, NULL}))

#endif
