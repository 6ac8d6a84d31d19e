/* Fetching credentials: from files, from token services, and from the machine's metadata service.
 */
#ifndef PN_STORAGE_CLOUD_CREDENTIALS_H
#define PN_STORAGE_CLOUD_CREDENTIALS_H

#include "base/wire/json.h"
#include "storage/service.h"

typedef struct pn_fetch {
    const pn_settings *settings;
    pn_settings *out; /* starts empty */
    pn_arena arena;
    pn_http_reply reply; /* the last one */
    json_t *json;        /* the last one parsed */
    pennon_error *error;
} pn_fetch;

/* Sets call->fetched to the store's credentials, which `find` fills when they are due. */
PN_STATUS pn_call_fetch(pn_storage_call *call, pennon_status (*find)(pn_fetch *fetch),
                        pennon_error *error);

/* Fails if this machine's own credentials are not to be used. */
PN_STATUS pn_fetch_may_use_ambient(const pn_fetch *fetch);

/* A small local file, in the arena, without white space at its end. */
PN_STATUS pn_fetch_file(pn_fetch *fetch, const char *path, char **out);

/* Both fail unless the reply is a success, and take the texts. The second is for a service on this
 * machine or beside it: it allows plain HTTP, uses no proxy, and gives up soon. */
PN_STATUS pn_fetch_post(pn_fetch *fetch, pn_text *url, pn_text *form);
PN_STATUS pn_fetch_nearby(pn_fetch *fetch, const char *method, pn_text *url, pennon_option header);

static inline const char *pn_fetch_body(const pn_fetch *fetch) {
    return (const char *)fetch->reply.body.data;
}

PN_STATUS pn_fetch_parse(pn_fetch *fetch, const char *text);
/* NULL unless the last JSON has such a string. */
const char *pn_fetch_member(const pn_fetch *fetch, const char *key);

/* Copies a value, which may be NULL, into the result. */
PN_STATUS pn_fetch_keep(pn_fetch *fetch, pn_setting setting, const char *value);
void pn_fetch_expires(pn_fetch *fetch, int64_t expires_ms);

/* Keeps the token of an OAuth reply, and its expiry. */
PN_STATUS pn_fetch_keep_token(pn_fetch *fetch);

PN_STATUS pn_find_aws_credentials(pn_fetch *fetch);
/* Adds the likes of "https://sts" and ".eu-west-1.amazonaws.com". */
void pn_add_aws_host(pn_text *url, const char *start, const char *region);

#endif
