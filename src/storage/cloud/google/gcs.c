/* Google Cloud Storage, through its XML API, with bearer tokens. */
#include "storage/cloud/aws/aws.h"
#include "storage/cloud/google/google.h"

#define STORAGE_HOST "https://storage.googleapis.com"

static pennon_status prepare(pn_storage_call *call, pennon_error *error) {
    if (!pn_is_plain_name(call->authority, "-._"))
        return pn_invalid(error, "a bucket's name holds only letters, digits, '-', '.' and '_'");
    const char *endpoint = call->settings->values[PN_SET_ENDPOINT];
    const char *token = call->settings->values[PN_SET_TOKEN];
    if (pn_settings_flag(call->settings, PN_SET_ANONYMOUS)) {
        token = NULL;
    } else if (!token) {
        PN_TRY(pn_call_fetch(call, pn_find_google_credentials, error));
        token = call->fetched->values[PN_SET_TOKEN];
    }
    pn_text url = {0};
    pn_add_endpoint(&url, endpoint ? endpoint : STORAGE_HOST, "https");
    pn_text_format(&url, "/%s", call->authority);
    pn_s3_add_target(&url, call);
    pn_headers *headers = &call->request.headers;
    if (token) pn_headers_set_bearer(headers, token);
    if (call->claim) pn_headers_set(headers, "x-goog-if-generation-match", "0");
    if (call->operation == PN_CALL_PUT || call->operation == PN_CALL_PUT_PART)
        pn_call_add_md5(call);
    if (call->operation == PN_CALL_JOIN_PARTS)
        pn_headers_set(headers, "content-type", "application/xml");
    return pn_text_store(&url, &call->arena, &call->request.url, error);
}

const pn_service pn_gcs_service = {
    .cloud = PN_GCS,
    .complete = pn_google_complete,
    .prepare = prepare,
    .read_page = pn_s3_read_page,
    .claim_header = "x-goog-meta-pennon",
    .list_parts = pn_s3_list_parts,
    .tracks_uploads = true,
};
