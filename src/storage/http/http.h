/* Blocking HTTP requests on kept connections, retried under a deadline. Any thread may send one,
 * and stops waiting for it as runtime/cancel_scope.h says.
 *
 *   pn_http_request request = {.url = url, .policy = &policy};
 *   pn_http_reply reply = {0};
 *   pennon_status status = pn_http_send(&request, &reply, error);
 *   if (status == PENNON_OK && reply.status != 200) ...
 *   pn_http_reply_release(&reply);
 *
 * Messages name the host and nothing else of a request, since any other part may be a secret. */
#ifndef PN_STORAGE_HTTP_HTTP_H
#define PN_STORAGE_HTTP_HTTP_H

#include "base/buffer.h"
#include "storage/http/dates.h"
#include "storage/http/headers.h"

typedef struct pn_http_policy {
    bool allow_http;
    bool allow_invalid_certificates;
    bool allow_other_host_names;             /* than a trusted certificate has */
    bool distrusts_system;                   /* only the next two name authorities */
    const char *ca_file;                     /* NULL: the system's authorities */
    const char *ca_text;                     /* in PEM, in place of the file; may be NULL */
    const char *certificate_file, *key_file; /* the client's own; both or neither */
    const char *proxy_url;                   /* NULL: as the environment says; "": none */
    const char *proxy_excludes;              /* hosts, with commas between them; may be NULL */
    const char *user_agent;                  /* may be NULL */
    uint64_t connect_timeout_ms;
    uint64_t request_timeout_ms; /* an attempt ends after this long without progress */
    uint64_t attempt_timeout_ms; /* and after this long in all; 0: never */
    uint64_t retry_timeout_ms;   /* no attempt starts later than this after the first */
    uint64_t max_retries;
    bool outlasts_cancellation; /* the first attempt does, to clear up after a cancelled write */
} pn_http_policy;

#define PN_HTTP_DEFAULT_POLICY                                                               \
    {                                                                                        \
        .connect_timeout_ms = 5000, .request_timeout_ms = 30000, .retry_timeout_ms = 180000, \
        .max_retries = 10                                                                    \
    }

typedef struct pn_http_range {
    uint64_t offset;
    size_t size; /* 0: the whole body is wanted, in the reply */
    void *into;
    struct pn_sink *sink; /* takes its place, unless it is NULL */
} pn_http_range;

typedef struct pn_http_reply pn_http_reply;

/* It must be safe to repeat, or its sender must heed `is_in_doubt`. */
typedef struct pn_http_request {
    const pn_http_policy *policy;
    const char *method; /* NULL: GET; never HEAD */
    const char *url;    /* encoded already; NULL means that memory ran out */
    pn_headers headers;
    pn_bytes body;
    pn_http_range range;
    size_t reply_limit;        /* a longer body is an error; 0: 64 MiB */
    bool follows_redirects;    /* another origin is sent no headers, and nothing with a body */
    const char *wanted_header; /* the name of one to keep from the reply; may be NULL */
    /* Whether a reply is worth a retry although its status does not say so. May be NULL. */
    bool (*may_pass)(const pn_http_reply *reply);
} pn_http_request;

/* Starts as {0}, and may be used for one request after another. */
struct pn_http_reply {
    int status;
    pn_buffer body;      /* followed by a NUL; of a failure, only the start */
    size_t range_filled; /* below range.size only if the resource ends there */
    uint64_t total_size; /* of the resource, or UINT64_MAX if the server did not say */
    char header[256];    /* the wanted one, or "" */
    uint64_t attempts;   /* added to, also on failure */
    /* Set, and never cleared, by an attempt that went out and was neither accepted nor plainly
     * refused. The server may have acted on it, or may yet. */
    bool is_in_doubt;
};

/* PENNON_OK means that the server answered, with any status. Broken connections, short bodies,
 * answers to another range, and the statuses 408, 429 and 5xx other than 501 and 505 are retried;
 * when the retries run out, such a status is returned like any other, and the rest is
 * PENNON_STORAGE. */
PN_STATUS pn_http_send(const pn_http_request *request, pn_http_reply *reply, pennon_error *error);
void pn_http_reply_release(pn_http_reply *reply);

static inline bool pn_http_succeeded(const pn_http_reply *reply) {
    return reply->status / 100 == 2;
}

#endif
