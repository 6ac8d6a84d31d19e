/* Fetching credentials: from files, programs, token services and the machine's metadata service. */
#ifndef PN_STORAGE_CLOUD_CREDENTIALS_H
#define PN_STORAGE_CLOUD_CREDENTIALS_H

#include "base/wire/json.h"
#include "storage/cloud/machine.h"
#include "storage/remote/call.h"

typedef struct pn_fetch {
    const pn_storage_call *call; /* that needs them */
    const pn_settings *settings; /* the call's */
    pn_settings *out;            /* starts empty */
    pn_arena arena;
    pn_http_reply reply; /* the last one */
    json_t *json;        /* the last one parsed */
    pennon_error *error;
} pn_fetch;

typedef pennon_status (*pn_find_fn)(pn_fetch *fetch);

/* The context's credentials of that identity, which `find` fills when they are due. Both results
 * are new references, and *grant may be set after a failure too. */
PN_STATUS pn_credentials_get(const pn_storage_call *call, const char *identity, pn_find_fn find,
                             pn_grant **grant, pn_settings **out, pennon_error *error);

/* Sets call->fetched to those of the call's settings. */
static inline PN_STATUS pn_call_fetch(pn_storage_call *call, pn_find_fn find, pennon_error *error) {
    return pn_credentials_get(call, call->settings->identity, find, &call->grant, &call->fetched,
                              error);
}

/* Fails if this machine's own credentials are not to be used. The next three begin with it. */
PN_STATUS pn_fetch_may_use_ambient(const pn_fetch *fetch);

/* A small local file, in the arena, without white space at its end. */
PN_STATUS pn_fetch_file(pn_fetch *fetch, const char *path, char **out);

/* Runs a program, and parses what it prints. A timeout of 0 is five minutes. */
PN_STATUS pn_fetch_run(pn_fetch *fetch, pn_program program);

/* As pn_fetch_send(), for a service on this machine or beside it: it allows plain HTTP, uses no
 * proxy, and gives up soon. A `timeout_ms` other than 0 bounds the wait for the answer too. */
PN_STATUS pn_fetch_nearby(pn_fetch *fetch, pn_http_request request, uint64_t timeout_ms);

/* A request without headers yet. A NULL method is GET. The second takes the text. */
pn_http_request pn_fetch_request(pn_fetch *fetch, const char *method, const char *url);
pn_http_request pn_fetch_request_to(pn_fetch *fetch, const char *method, pn_text *url);
/* Both take the body. */
void pn_request_set_form(pn_http_request *request, pn_text *form);
void pn_request_set_json(pn_http_request *request, json_t *json);

/* Fails unless the reply is a success. The second parses it. */
PN_STATUS pn_fetch_send(pn_fetch *fetch, pn_http_request request);
PN_STATUS pn_fetch_json(pn_fetch *fetch, pn_http_request request);

static inline const char *pn_fetch_body(const pn_fetch *fetch) {
    return (const char *)fetch->reply.body.data;
}

PN_STATUS pn_fetch_parse(pn_fetch *fetch, const char *text);

/* NULL unless it is a string that is not empty. The object may be NULL. */
const char *pn_text_member(const json_t *object, const char *key);
static inline const char *pn_fetch_member(const pn_fetch *fetch, const char *key) {
    return pn_text_member(fetch->json, key);
}
/* A count of seconds or of milliseconds, which may be quoted; 0 if there is none. */
int64_t pn_count_member(const json_t *object, const char *key);

/* Copies a value, which may be NULL, into the result. */
PN_STATUS pn_fetch_keep(pn_fetch *fetch, pn_setting setting, const char *value);
void pn_fetch_expires(pn_fetch *fetch, int64_t expires_ms);
/* The same for a date that a service has written; NULL is never. */
PN_STATUS pn_fetch_expires_at(pn_fetch *fetch, const char *date);

/* Keeps the token that the last JSON has under `key`, and its expires_in or expires_on. */
PN_STATUS pn_fetch_keep_token(pn_fetch *fetch, const char *key);

#endif
