/* What differs between the kinds of remote storage: how a request is addressed and signed, and how
 * a listing reads. remote.c does the rest. */
#ifndef PN_STORAGE_SERVICE_H
#define PN_STORAGE_SERVICE_H

#include "storage/cloud/access.h"
#include "storage/http/url.h"
#include "storage/http/xml.h"

enum { PN_MOST_HEADERS = 8 };

typedef struct pn_service pn_service;

/* One request for an object, or for a page of a listing. */
typedef struct pn_storage_call {
    const pn_service *service;
    pn_access *access;
    const char *location;
    size_t page_size;       /* not 0 for a listing */
    const char *page_token; /* NULL for its first page */

    pn_arena arena;
    const char *authority; /* between "://" and the path */
    const char *key; /* decoded, without the first slash; a listing's is empty or ends with one */
    pn_settings *settings;
    pn_settings *fetched; /* credentials, if the settings do not hold them */
    pn_http_request request;
    pennon_option headers[PN_MOST_HEADERS];
    pn_http_reply reply;
} pn_storage_call;

/* Receives the key of an object, or a prefix that ends with a slash. */
typedef struct pn_listing_page {
    pn_visit_fn visit;
    void *user;
    const char *next_token; /* set by the service, in the call's arena; NULL after the last page */
} pn_listing_page;

struct pn_service {
    pn_cloud cloud;
    /* Sets the request's URL and headers. */
    pennon_status (*prepare)(pn_storage_call *call, pennon_error *error);
    /* May be NULL. Whether a refusal has taught it to prepare the request otherwise. */
    bool (*learn)(pn_storage_call *call);
    pennon_status (*read_page)(pn_storage_call *call, pn_listing_page *page, pennon_error *error);
};

extern const pn_service pn_web_service, pn_s3_service, pn_gcs_service, pn_azure_service;

/* NULL for a scheme that we lack. */
const pn_service *pn_service_for(const char *location);

/* A NULL value means that memory ran out. */
PN_STATUS pn_call_header(pn_storage_call *call, const char *name, const char *value,
                         pennon_error *error);
PN_STATUS pn_call_bearer(pn_storage_call *call, const char *token, pennon_error *error);

/* Names that become part of a host or of a path are letters, digits and `extra` alone. */
bool pn_is_plain_name(const char *name, const char *extra);

/* Whether a server's word for a failure, such as "NoSuchKey", is fit for a message. It may be NULL.
 */
bool pn_is_error_code(const char *code);

/* Adds an endpoint without its final slashes, after `scheme` if it has none. */
void pn_add_endpoint(pn_text *out, const char *endpoint, const char *scheme);

/* S3's way to address an object or a listing after the bucket, and its listings, which Google Cloud
 * Storage shares. */
void pn_s3_add_target(pn_text *url, const pn_storage_call *call);
PN_STATUS pn_s3_read_page(pn_storage_call *call, pn_listing_page *page, pennon_error *error);

#endif
