/* JSON documents that users and other processes hand us, on top of jansson. */
#ifndef PN_BASE_WIRE_JSON_H
#define PN_BASE_WIRE_JSON_H

#include <jansson.h>

#include "base/alloc.h"
#include "base/text.h"

/* Skips a byte order mark, and refuses repeated keys. The caller ends *out with json_decref(). */
PN_STATUS pn_json_parse(const char *text, size_t size, json_t **out, pennon_error *error);

/* For what another program wrote, and no message may quote. Only memory can fail: *out is NULL if
 * the text is no object or array. */
PN_STATUS pn_json_try(pn_bytes text, json_t **out, pennon_error *error);

/* Indented, with whatever holds no object on one line. The bytes depend on the value alone, not on
 * the locale or on jansson's version. */
void pn_json_print(const json_t *value, pn_text *out);
/* The same as a string of its own. Takes `value`, where NULL means that memory ran out. */
PN_STATUS pn_json_finish(json_t *value, char **out, pennon_error *error);

/* Building. Both take `value` and fail for a NULL one: they end the container and return NULL,
 * which they also pass through. So one check follows a run of calls. */
json_t *pn_json_put(json_t *object, const char *key, json_t *value);
json_t *pn_json_add(json_t *array, json_t *value);
/* JSON's null for NULL. */
json_t *pn_json_text(const char *text);
/* Leaves the text empty. */
json_t *pn_json_take_text(pn_text *text);

/* Reading. The first failure sticks and later reads give zero, "" or NULL, so one check of `status`
 * follows a run of reads. A member that is null counts as absent. */
typedef struct pn_json_reader {
    pn_arena *arena; /* receives the texts */
    pennon_error *error;
    pennon_status status;
} pn_json_reader;

/* Keeps the first failure. True while there is none. */
static inline bool pn_json_note(pn_json_reader *in, pennon_status status) {
    if (in->status == PENNON_OK) in->status = status;
    return in->status == PENNON_OK;
}

/* Evaluates `call`, which may report into in->error, only while nothing has failed. */
#define PN_JSON_STEP(in, call) ((void)((in)->status == PENNON_OK && pn_json_note(in, call)))

/* NULL if it is absent. */
json_t *pn_json_member(const json_t *object, const char *key);
/* Whether a key is among `known`, which ends with NULL, or starts with "x-". */
bool pn_json_is_known(const char *key, const char *const *known);
/* The first key that is not. */
const char *pn_json_unknown_key(const json_t *object, const char *const *known);

/* `name` is what a message calls the value. */
const char *pn_json_as_text(pn_json_reader *in, const json_t *value, const char *name);
uint64_t pn_json_as_count(pn_json_reader *in, const json_t *value, const char *name);

/* Required members. `type` is JSON_OBJECT or JSON_ARRAY. */
json_t *pn_json_get(pn_json_reader *in, const json_t *object, const char *key, json_type type);
const char *pn_json_get_text(pn_json_reader *in, const json_t *object, const char *key);
uint64_t pn_json_get_count(pn_json_reader *in, const json_t *object, const char *key);

/* Optional members. */
const char *pn_json_text_or(pn_json_reader *in, const json_t *object, const char *key,
                            const char *otherwise);
uint64_t pn_json_count_or(pn_json_reader *in, const json_t *object, const char *key,
                          uint64_t otherwise);
bool pn_json_flag_or(pn_json_reader *in, const json_t *object, const char *key, bool otherwise);

/* Zeroed room in the arena, or NULL after any failure. */
void *pn_json_room(pn_json_reader *in, size_t count, size_t size);

#endif
