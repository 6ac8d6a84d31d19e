/* One attempt at an HTTP request. */
#ifndef PN_STORAGE_HTTP_TRANSFER_H
#define PN_STORAGE_HTTP_TRANSFER_H

#include "base/alloc.h"
#include "storage/http/http.h"

typedef struct pn_transfer_advice {
    bool may_pass;           /* a failure is of a kind that another attempt may not meet */
    bool is_unknown_host;    /* which seldom passes */
    bool was_sent;           /* at least in part */
    uint64_t retry_after_ms; /* as the server asked */
    const char *redirect;    /* an absolute URL in the arena, or NULL */
} pn_transfer_advice;

PN_STATUS pn_transfer(const pn_http_request *request, pn_arena *arena, pn_http_reply *reply,
                      pn_transfer_advice *advice, pennon_error *error);

#endif
