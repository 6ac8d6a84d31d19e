/* Calling a catalog's server: authentication, JSON, failures and pages.
 *
 * Every URL is made from the catalog's options, never from a reply, and no redirect is followed. So
 * a server cannot have its clients' credentials sent anywhere else. */
#ifndef PN_CATALOG_CLIENT_H
#define PN_CATALOG_CLIENT_H

#include "base/wire/json.h"
#include "catalog/catalog.h"

typedef struct pn_api_call {
    pennon_catalog *catalog;
    const char *target;    /* the path below the catalog's URI, and a query; NULL: out of memory */
    const char *body;      /* JSON to POST; NULL: GET */
    bool deletes;          /* DELETE instead */
    pennon_option header;  /* one more, if it has a key */
    pn_api_result *result; /* filled also after a failure; may be NULL */
} pn_api_call;

/* *out is an object, which the caller ends with json_decref(); if `out` is NULL, any reply will do.
 * A 404 is PENNON_NOT_FOUND. */
PN_STATUS pn_client_call(const pn_api_call *call, json_t **out, pennon_error *error);

/* The same with a body, which it takes. NULL means that memory ran out, unless the call deletes. */
PN_STATUS pn_client_change(pn_api_call call, json_t *body, json_t **out, pennon_error *error);

/* The same for a change that the server answers with `status` if there is nothing to do: 409 for
 * creating, 404 for removing. *was_moot says so, unless our own earlier attempt may be the cause.
 */
PN_STATUS pn_client_change_once(pn_api_call call, json_t *body, int status, bool *was_moot,
                                pennon_error *error);

/* Whether a server has declined a request as such, or to this user. */
static inline bool pn_api_declined(const pn_api_result *result) {
    int status = result->status;
    return status == 400 || status == 403 || status == 405 || status == 406 || status == 422 ||
           status == 501;
}

typedef struct pn_paging {
    const char *token_parameter, *size_parameter;
    const char *token_member;
} pn_paging;

/* Adds to a set the name of each item of the array `member`, on every page. An item is a name, the
 * levels of a namespace, or an object with a "name" or a "version". */
PN_STATUS pn_client_list(const pn_api_call *call, const pn_paging *paging, const char *member,
                         json_t **set, pennon_error *error);

#define pn_bad_reply(error, ...) \
    pn_fail(error, PENNON_STORAGE, "the catalog's reply is malformed: " __VA_ARGS__)

/* Copies a member that must be text, and not empty. */
PN_STATUS pn_reply_text(const json_t *object, const char *key, pn_arena *arena, const char **out,
                        pennon_error *error);

/* Copies the members of an object, or of NULL, that are text. */
PN_STATUS pn_reply_options(json_t *object, pn_arena *arena, pn_option_list *out,
                           pennon_error *error);

#endif
