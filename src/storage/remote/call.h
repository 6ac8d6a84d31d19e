/* One request to remote storage. What differs between the kinds of storage is a service: how a
 * request is addressed and signed, and how a listing reads. */
#ifndef PN_STORAGE_REMOTE_CALL_H
#define PN_STORAGE_REMOTE_CALL_H

#include "storage/cloud/access.h"
#include "storage/cloud/keyring.h"
#include "storage/http/url.h"
#include "storage/http/xml.h"

typedef struct pn_service pn_service;

typedef enum pn_call_kind {
    PN_CALL_GET,
    PN_CALL_LIST,
    PN_CALL_PUT,
    PN_CALL_DELETE,
    PN_CALL_DELETE_MANY, /* the body names keys in the location's bucket */
    /* An upload in parts. */
    PN_CALL_BEGIN_PARTS,
    PN_CALL_PUT_PART,
    PN_CALL_JOIN_PARTS,
    PN_CALL_ABORT_PARTS,
} pn_call_kind;

/* Starts as pn_call_for() makes it, with what its operation needs added. */
typedef struct pn_storage_call {
    const pn_service *service;
    pn_access *access;
    const char *location;
    pn_call_kind operation;
    size_t page_size;       /* of a listing */
    const char *page_token; /* NULL for its first page */
    bool is_recursive;
    const char *claim; /* makes a PUT conditional, and is stored as the object's claim_header */
    const char *upload_id;
    size_t part_number;  /* from 1 */
    bool is_last_effort; /* it clears up after a failure: it is tried once cancelled, but briefly */
    pn_http_request request; /* its body, range, reply_limit and wanted_header are the caller's */

    pn_arena arena;
    const char *authority; /* between "://" and the path */
    const char *key; /* decoded, without the first slash; a listing's is empty or ends with one */
    pn_access_scope *scope;
    pn_settings *settings;
    pn_grant *grant;
    pn_settings *fetched; /* the grant's credentials, if the settings do not hold them */
    const char *checksum; /* of a part, as the service wants to hear it again; may be NULL */
    pn_http_reply reply;
} pn_storage_call;

/* An object, or a directory, whose key may end with a slash. */
typedef struct pn_listed_key {
    const char *key;
    bool is_directory;
    const char *size, *modified; /* as the server spells them; may be NULL */
} pn_listed_key;

typedef struct pn_listing_page {
    pennon_status (*visit)(void *user, const pn_listed_key *entry, pennon_error *error);
    void *user;
    const char *next_token; /* set by the service, in the call's arena; NULL after the last page */
} pn_listing_page;

/* What a service is told of each part when they are joined. */
typedef struct pn_part_receipt {
    const char *tag, *checksum;
} pn_part_receipt;

struct pn_service {
    pn_cloud cloud;
    /* May be NULL. Adds what it reads from this machine's files to new settings. */
    pennon_status (*complete)(pn_settings *settings, pennon_error *error);
    /* Sets the request's URL and headers. */
    pennon_status (*prepare)(pn_storage_call *call, pennon_error *error);
    /* May be NULL. Whether a refusal has taught it to prepare the request otherwise. */
    bool (*learn)(pn_storage_call *call);
    pennon_status (*read_page)(pn_storage_call *call, pn_listing_page *page, pennon_error *error);

    /* The rest is NULL if it cannot be written. */
    const char *claim_header;
    /* Adds the body of PN_CALL_JOIN_PARTS. */
    void (*list_parts)(const pn_storage_call *call, const pn_part_receipt *parts, size_t count,
                       pn_text *body);
    bool tracks_uploads; /* it has PN_CALL_BEGIN_PARTS and PN_CALL_ABORT_PARTS; otherwise we choose
                            the id */
};

extern const pn_service pn_web_service, pn_s3_service, pn_gcs_service, pn_azure_service;

/* NULL for a scheme that we lack, which the second refuses by name. */
const pn_service *pn_service_for(const char *location);
PN_STATUS pn_service_check(const char *location, pennon_error *error);

pn_storage_call pn_call_for(pn_store *store, const char *location, pn_call_kind operation);

/* Sets the call's key and settings, without sending it. */
PN_STATUS pn_call_resolve(pn_storage_call *call, pennon_error *error);

/* Fails unless the server accepts it, and then call->reply.status is 0 or the refusal's. A range
 * that starts after the end of the file is no failure: nothing of it is filled. */
PN_STATUS pn_call_send(pn_storage_call *call, pennon_error *error);
void pn_call_release(pn_storage_call *call);

/* Asks the server for an object's size. */
PN_STATUS pn_remote_measure(pn_store *store, const char *location, uint64_t *size,
                            pennon_error *error);

/* Adds the settings that tell which server a location is on, each on a line of its own. */
PN_STATUS pn_remote_name_server(pn_store *store, const char *location, pn_text *out,
                                pennon_error *error);

/* The server's word for a failure in an XML reply, such as "NoSuchKey", or "". Only such words are
 * shown, since the prose beside them can quote the request. */
typedef struct pn_error_code {
    char text[40];
} pn_error_code;
pn_error_code pn_reply_code(const pn_http_reply *reply);
/* Whether a word, which may be NULL, is one of that kind. */
bool pn_is_error_code(const char *code);
/* For pn_http_request.may_pass: the code says that the server is busy or has timed out. */
bool pn_code_may_pass(const pn_http_reply *reply);

/* For services. */

/* Names that become part of a host or of a path are letters, digits and `extra` alone. */
bool pn_is_plain_name(const char *name, const char *extra);

/* Adds an endpoint without its final slashes, after `scheme` if it has none. */
void pn_add_endpoint(pn_text *out, const char *endpoint, const char *scheme);

/* Lets the server check the body by its MD5, unless this system forbids that digest. */
void pn_call_add_md5(pn_storage_call *call);

/* The settings' key for encryption, which is 32 bytes in base64. */
PN_STATUS pn_call_customer_key(pn_storage_call *call, pn_bytes *out, pennon_error *error);

#endif
