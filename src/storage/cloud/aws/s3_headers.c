/* What S3 is told about an object's encryption and checksum, and about a condition. */
#include <pthread.h>

#include "base/wire/base64.h"
#include "storage/cloud/aws/aws.h"
#include "storage/cloud/crypto.h"

#define ENCRYPTION "x-amz-server-side-encryption"
#define CRC64_NVME_POLYNOMIAL UINT64_C(0x9a6c9329ac4bc9b5) /* reflected */

/* crc_tables[n][b] is the CRC of the byte b, followed by n zeros. */
static uint64_t crc_tables[8][256];

static void fill_crc_tables(void) {
    for (size_t byte = 0; byte < 256; byte++) {
        uint64_t crc = byte;
        for (size_t bit = 1; bit <= 64; bit++) {
            crc = crc >> 1 ^ (crc & 1 ? CRC64_NVME_POLYNOMIAL : 0);
            if (bit % 8 == 0) crc_tables[bit / 8 - 1][byte] = crc;
        }
    }
}

static pn_digest crc64_nvme(pn_bytes bytes) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_crc_tables);
    uint64_t crc = UINT64_MAX;
    size_t at = 0;
    for (; bytes.size - at >= 8; at += 8) {
        uint64_t word = crc ^ pn_load(bytes.data + at, 8);
        crc = 0;
        for (size_t i = 0; i < 8; i++) crc ^= crc_tables[7 - i][word >> 8 * i & 255];
    }
    for (; at < bytes.size; at++) crc = crc >> 8 ^ crc_tables[0][(crc ^ bytes.data[at]) & 255];
    pn_digest digest = {.size = 8};
    pn_store_uint(digest.bytes, __builtin_bswap64(~crc), 8);
    return digest;
}

static bool uses_crc(const pn_settings *settings) {
    return pn_settings_say(settings, PN_SET_CHECKSUM, "crc64nvme");
}

const char *pn_s3_checksum_element(const pn_settings *settings) {
    return uses_crc(settings) ? "ChecksumCRC64NVME" : "ChecksumSHA256";
}

pennon_status pn_s3_check_writable(const pn_settings *settings, pennon_error *error) {
    const char *const *values = settings->values;
    if (values[PN_SET_CONDITIONAL_PUT] &&
        !pn_settings_say(settings, PN_SET_CONDITIONAL_PUT, "etag"))
        return pn_unsupported(error, PENNON_REASON_OPTION,
                              "conditional_put must be etag for a table to be changed; otherwise "
                              "one commit could overwrite another");
    if (values[PN_SET_CHECKSUM] && !pn_settings_say(settings, PN_SET_CHECKSUM, "sha256 crc64nvme"))
        return pn_invalid(error,
                          "the storage option checksum_algorithm must be sha256 or crc64nvme");
    if (values[PN_SET_CUSTOMER_KEY] && !pn_settings_say(settings, PN_SET_ENCRYPTION, "sse-c"))
        return pn_invalid(error, "sse_customer_key_base64 needs server_side_encryption=sse-c, or "
                                 "files would be written without that key");
    if (values[PN_SET_KMS_KEY] && pn_settings_say(settings, PN_SET_ENCRYPTION, "AES256 sse-c"))
        return pn_invalid(error, "sse_kms_key_id needs server_side_encryption=aws:kms, or files "
                                 "would be written without that key");
    return PENNON_OK;
}

static const char *in_base64(pn_storage_call *call, const pn_digest *digest) {
    return pn_base64_encode(&call->arena, pn_digest_bytes(digest), false);
}

static pennon_status add_customer_key(pn_storage_call *call, pennon_error *error) {
    pn_bytes key;
    pn_digest digest;
    PN_TRY(pn_call_customer_key(call, &key, error));
    PN_TRY(pn_digest_of(PN_MD5, key, &digest, error));
    pn_headers *headers = &call->request.headers;
    pn_headers_set(headers, ENCRYPTION "-customer-algorithm", "AES256");
    pn_headers_set(headers, ENCRYPTION "-customer-key",
                   call->settings->values[PN_SET_CUSTOMER_KEY]);
    pn_headers_set(headers, ENCRYPTION "-customer-key-md5", in_base64(call, &digest));
    return PENNON_OK;
}

static void add_managed_key(pn_storage_call *call) {
    const pn_settings *settings = call->settings;
    const char *const *values = settings->values;
    pn_headers *headers = &call->request.headers;
    const char *kind = values[PN_SET_ENCRYPTION];
    pn_headers_set_optional(headers, ENCRYPTION,
                            kind || !values[PN_SET_KMS_KEY] ? kind : "aws:kms");
    pn_headers_set_optional(headers, ENCRYPTION "-aws-kms-key-id", values[PN_SET_KMS_KEY]);
    if (values[PN_SET_BUCKET_KEY])
        pn_headers_set(headers, ENCRYPTION "-bucket-key-enabled",
                       pn_settings_flag(settings, PN_SET_BUCKET_KEY) ? "true" : "false");
}

static pennon_status add_checksum(pn_storage_call *call, bool is_crc, pennon_error *error) {
    pn_digest digest;
    if (is_crc) {
        digest = crc64_nvme(call->request.body);
    } else {
        PN_TRY(pn_digest_of(PN_SHA256, call->request.body, &digest, error));
    }
    call->checksum = in_base64(call, &digest);
    pn_headers_set(&call->request.headers,
                   is_crc ? "x-amz-checksum-crc64nvme" : "x-amz-checksum-sha256", call->checksum);
    return PENNON_OK;
}

pennon_status pn_s3_add_headers(pn_storage_call *call, pennon_error *error) {
    const pn_settings *settings = call->settings;
    pn_headers *headers = &call->request.headers;
    pn_call_kind operation = call->operation;
    bool creates = operation == PN_CALL_PUT || operation == PN_CALL_BEGIN_PARTS;
    bool has_content = operation == PN_CALL_PUT || operation == PN_CALL_PUT_PART;
    if (pn_settings_flag(settings, PN_SET_REQUESTER_PAYS))
        pn_headers_set(headers, "x-amz-request-payer", "requester");
    if (call->claim) pn_headers_set(headers, "if-none-match", "*");
    if (!pn_settings_say(settings, PN_SET_ENCRYPTION, "sse-c")) {
        if (creates) add_managed_key(call);
    } else if (creates || has_content || operation == PN_CALL_GET ||
               operation == PN_CALL_JOIN_PARTS) {
        PN_TRY(add_customer_key(call, error));
    }
    if (operation == PN_CALL_JOIN_PARTS || operation == PN_CALL_DELETE_MANY)
        pn_headers_set(headers, "content-type", "application/xml");
    if (operation == PN_CALL_DELETE_MANY) { /* servers insist on one or the other */
        pn_call_add_md5(call);
        return add_checksum(call, false, error);
    }
    if (!settings->values[PN_SET_CHECKSUM]) return PENNON_OK;
    if (operation == PN_CALL_BEGIN_PARTS)
        pn_headers_set(headers, "x-amz-checksum-algorithm",
                       uses_crc(settings) ? "CRC64NVME" : "SHA256");
    return has_content ? add_checksum(call, uses_crc(settings), error) : PENNON_OK;
}
