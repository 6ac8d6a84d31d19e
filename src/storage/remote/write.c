/* Writing objects behind HTTP, and above all creating one only if it is absent.
 *
 * That is one conditional PUT, which stores a random claim with the object. Unless the server
 * plainly accepts or refuses it, the object is read back: a reply may have been lost, and a retry,
 * ours or a proxy's, is refused because of its own first attempt. */
#include "base/hash.h"
#include "base/uuid.h"
#include "storage/cloud/aws/aws.h"
#include "storage/location.h"
#include "storage/remote/delete.h"
#include "storage/remote/list.h"
#include "storage/remote/upload.h"

enum { REMEMBERED_BUCKETS = 64 };

/* Those that have been seen to honour the condition, for the whole process. */
static _Atomic uint64_t proven_buckets[REMEMBERED_BUCKETS];

static pennon_status check(pn_store *store, const char *location, pennon_error *error) {
    PN_TRY(pn_service_check(location, error));
    if (!pn_service_for(location)->claim_header)
        return pn_unsupported(error, PENNON_REASON_STORAGE_SCHEME,
                              "a table on a web server cannot be changed, since HTTP alone has no "
                              "safe commit; use s3://, gs://, az:// or a path");
    pn_storage_call call = pn_call_for(store, location, PN_CALL_LIST);
    pennon_status status = pn_call_resolve(&call, error);
    if (status == PENNON_OK && call.service->cloud == PN_S3)
        status = pn_s3_check_writable(call.settings, error);
    pn_call_release(&call);
    return status;
}

/* Azure says 409 for this, and the others 412. */
static bool says_exists(const pn_http_reply *reply) {
    return reply->status == 412 ||
           (reply->status == 409 && strcmp(pn_reply_code(reply).text, "BlobAlreadyExists") == 0);
}

static pennon_status refuse_store(const char *fault, pennon_error *error) {
    return pn_unsupported(error, PENNON_REASON_STORAGE_SCHEME,
                          "the server %s conditional writes, without which one commit could "
                          "overwrite another",
                          fault);
}

static pennon_status send_claim(pn_storage_call *call, pn_bytes content, pennon_error *error) {
    uint8_t random[PN_UUID_BYTES];
    PN_TRY(pn_uuid_generate(random, error));
    call->claim = pn_arena_strdup(&call->arena, pn_uuid_print(random).text);
    if (!call->claim) return pn_out_of_memory(error);
    call->request.body = content;
    pennon_status status = pn_call_send(call, error);
    if (call->reply.status == 501 ||
        (call->reply.status && strcmp(pn_reply_code(&call->reply).text, "NotImplemented") == 0))
        return refuse_store("lacks", error);
    return status;
}

/* Creates an object twice, which must fail the second time. */
static pennon_status create_twice(pn_store *store, const char *location, pennon_error *error) {
    for (int round = 0; round < 2; round++) {
        pn_storage_call call = pn_call_for(store, location, PN_CALL_PUT);
        pennon_status status = send_claim(&call, pn_bytes_of("probe"), error);
        bool exists = says_exists(&call.reply);
        pn_call_release(&call);
        if (exists) return PENNON_OK;
        PN_TRY(status);
    }
    return refuse_store("ignores", error);
}

static pennon_status probe(pn_storage_call *beside, pn_store *store, pennon_error *error) {
    const char *location;
    PN_TRY(pn_location_temporary(&beside->arena, beside->location, &location, error));
    pennon_status status = create_twice(store, location, error);
    pn_storage_call call = pn_call_for(store, location, PN_CALL_DELETE);
    call.is_last_effort = true;
    pennon_status ignored = pn_call_send(&call, NULL); /* a cleanup would collect it */
    (void)ignored;
    pn_call_release(&call);
    return status;
}

/* The clouds' own servers honour the condition. Some others ignore it, so each has to show that it
 * does not. */
static pennon_status prove_condition(pn_storage_call *call, pn_store *store, pennon_error *error) {
    PN_TRY(pn_call_resolve(call, error));
    const char *const *values = call->settings->values;
    if (!values[PN_SET_ENDPOINT]) return PENNON_OK;
    uint64_t bucket = pn_hash(call->authority, strlen(call->authority),
                              pn_hash(values[PN_SET_ENDPOINT], strlen(values[PN_SET_ENDPOINT]), 0));
    if (proven_buckets[bucket % REMEMBERED_BUCKETS] == bucket) return PENNON_OK;
    PN_TRY(probe(call, store, error));
    proven_buckets[bucket % REMEMBERED_BUCKETS] = bucket;
    return PENNON_OK;
}

/* A server that keeps no claims leaves only the content to go by. */
static pennon_status read_back(pn_store *store, const pn_storage_call *put, bool *is_ours,
                               pennon_error *error) {
    pn_storage_call call = pn_call_for(store, put->location, PN_CALL_GET);
    call.request.wanted_header = call.service->claim_header;
    call.request.reply_limit = PN_LARGEST_WHOLE_FILE;
    pennon_status status = pn_call_send(&call, error);
    const pn_http_reply *found = &call.reply;
    *is_ours = found->header[0]
                   ? strcmp(found->header, put->claim) == 0
                   : put->reply.is_in_doubt &&
                         pn_bytes_equal(pn_buffer_bytes(&found->body), put->request.body);
    pn_call_release(&call);
    return status;
}

/* `status` and `error` are those of the PUT. */
static pennon_status settle(pn_store *store, const pn_storage_call *put, pennon_status status,
                            pn_outcome *outcome, pennon_error *error) {
    bool exists = says_exists(&put->reply);
    bool is_in_doubt = put->reply.is_in_doubt || (put->reply.status == 409 && !exists);
    if (!exists && !is_in_doubt) return status;
    bool is_ours = false;
    pennon_status found = read_back(store, put, &is_ours, exists ? error : NULL);
    if (found == PENNON_OK || (found == PENNON_NOT_FOUND && !is_in_doubt)) {
        *outcome = found == PENNON_OK && is_ours ? PN_CREATED : PN_EXISTS;
        return PENNON_OK;
    }
    *outcome = PN_UNKNOWN;
    if (!exists) return status;
    return found == PENNON_NOT_FOUND ? pn_fail(error, PENNON_STORAGE, "it has been deleted since")
                                     : found;
}

static pennon_status put_if_absent(pn_store *store, const char *location, pn_bytes content,
                                   pn_outcome *outcome, pennon_error *error) {
    pn_storage_call call = pn_call_for(store, location, PN_CALL_PUT);
    pennon_status status = prove_condition(&call, store, error);
    if (status == PENNON_OK) status = send_claim(&call, content, error);
    if (status == PENNON_OK) {
        *outcome = PN_CREATED;
    } else {
        status = settle(store, &call, status, outcome, error);
    }
    pn_call_release(&call);
    return status;
}

const pn_write_backend pn_remote_write_backend = {
    .check = check,
    .begin = pn_remote_begin,
    .append = pn_remote_append,
    .finish = pn_remote_finish,
    .close = pn_remote_close,
    .put_if_absent = put_if_absent,
    .put = pn_remote_put,
    .delete_files = pn_remote_delete,
    .delete_tree = pn_remote_delete_tree,
    .walk = pn_remote_walk,
};
