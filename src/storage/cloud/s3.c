/* S3, and the servers that speak its protocol. Requests carry AWS Signature Version 4. */
#include <stdio.h>
#include <time.h>

#include "base/hash.h"
#include "storage/cloud/credentials.h"
#include "storage/cloud/crypto.h"
#include "storage/http/curl.h"

#define EMPTY_DIGEST "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"

enum { REGION_SIZE = 32, REMEMBERED_BUCKETS = 64 };

/* The regions that servers have told us of, for the whole process. Under pn_network_lock(). */
static struct bucket_region {
    uint64_t bucket;
    char region[REGION_SIZE];
} regions[REMEMBERED_BUCKETS];

static uint64_t bucket_hash(const pn_storage_call *call) {
    const char *endpoint = call->settings->values[PN_SET_ENDPOINT];
    return pn_hash(call->authority, strlen(call->authority),
                   endpoint ? pn_hash(endpoint, strlen(endpoint), 0) : 0);
}

static bool is_region(const char *text) {
    return text && strlen(text) < REGION_SIZE && pn_is_plain_name(text, "-_");
}

/* NULL if memory ran out. */
static const char *region_of(pn_storage_call *call) {
    uint64_t bucket = bucket_hash(call);
    pn_network_lock();
    struct bucket_region known = regions[bucket % REMEMBERED_BUCKETS];
    pn_network_unlock();
    if (known.bucket == bucket) return pn_arena_strdup(&call->arena, known.region);
    const char *region = call->settings->values[PN_SET_REGION];
    if (!region && call->fetched) region = call->fetched->values[PN_SET_REGION];
    return is_region(region) ? region : "us-east-1";
}

/* A redirect's own address is never used: only the region is taken from it. */
static bool learn_region(pn_storage_call *call) {
    const char *region = call->reply.header;
    const pn_xml *root = NULL;
    if (!region[0] &&
        pn_xml_parse((const char *)call->reply.body.data, &call->arena, &root, NULL) == PENNON_OK)
        region = pn_xml_text(root, "Region");
    int status = call->reply.status;
    if ((status != 301 && status != 307 && status != 400) || !is_region(region)) return false;
    struct bucket_region learned = {.bucket = bucket_hash(call)};
    memcpy(learned.region, region, strlen(region) + 1); /* is_region() has bounded it */
    pn_network_lock();
    regions[learned.bucket % REMEMBERED_BUCKETS] = learned;
    pn_network_unlock();
    return true;
}

void pn_add_aws_host(pn_text *url, const char *start, const char *region) {
    pn_text_format(url, "%s.%s.amazonaws.com%s", start, region,
                   strncmp(region, "cn-", 3) == 0 ? ".cn" : "");
}

/* The parameters are in the order that a signature needs. */
void pn_s3_add_target(pn_text *url, const pn_storage_call *call) {
    pn_text_add(url, call->page_size ? "/?" : "/");
    if (!call->page_size) {
        pn_url_encode(url, call->key, "/");
        return;
    }
    pn_url_parameter(url, "continuation-token", call->page_token);
    pn_url_parameter(url, "delimiter", "/");
    pn_text_format(url, "&list-type=2&max-keys=%zu", call->page_size);
    pn_url_parameter(url, "prefix", call->key);
}

/* As in Lance, a custom endpoint for virtual-host requests has the bucket in it already. */
static void add_bucket(pn_text *url, const pn_storage_call *call, const char *region) {
    const char *endpoint = call->settings->values[PN_SET_ENDPOINT];
    bool is_virtual = pn_settings_flag(call->settings, PN_SET_VIRTUAL_HOST);
    if (endpoint) {
        pn_add_endpoint(url, endpoint, "https");
    } else {
        pn_text_format(url, "https://%s%s", is_virtual ? call->authority : "",
                       is_virtual ? "." : "");
        pn_add_aws_host(url, "s3", region);
    }
    if (!is_virtual) pn_text_format(url, "/%s", call->authority);
}

/* Such an endpoint is one bucket's, so it would answer for another with the wrong bucket's files.
 */
static pennon_status check_virtual_endpoint(const pn_storage_call *call, pennon_error *error) {
    const char *home = call->access->home;
    if (!call->settings->values[PN_SET_ENDPOINT] ||
        !pn_settings_flag(call->settings, PN_SET_VIRTUAL_HOST) || !home ||
        pn_service_for(home) != call->service ||
        pn_bytes_equal(pn_url_host(home), pn_bytes_of(call->authority)))
        return PENNON_OK;
    return pn_invalid(error,
                      "a virtual-host endpoint serves the table's bucket alone; use path style");
}

typedef struct hex_digest {
    char text[2 * sizeof(pn_digest) + 1];
} hex_digest;

static hex_digest hex(const pn_digest *digest) {
    hex_digest out = {""};
    for (size_t i = 0; i < 2 * sizeof digest->bytes; i++)
        out.text[i] = "0123456789abcdef"[digest->bytes[i / 2] >> (i % 2 ? 0 : 4) & 15];
    return out;
}

/* Of the request as it stands, whose headers are in lower case and in order. */
static pennon_status digest_request(pn_storage_call *call, const char **header_names,
                                    pn_digest *out, pennon_error *error) {
    const char *path = pn_url_path(call->request.url), *query = strchr(path, '?');
    pn_text text = {0}, names = {0};
    pn_text_format(&text, "GET\n%.*s\n%s\n", (int)strcspn(path, "?"), path, query ? query + 1 : "");
    for (size_t i = 0; i < call->request.header_count; i++) {
        pn_text_format(&text, "%s:%s\n", call->headers[i].key, call->headers[i].value);
        pn_text_format(&names, "%s%s", i ? ";" : "", call->headers[i].key);
    }
    pn_text_format(&text, "\n%s\n" EMPTY_DIGEST, pn_text_view(&names));
    const char *canonical = pn_text_keep(&text, &call->arena);
    *header_names = pn_text_keep(&names, &call->arena);
    return canonical && *header_names ? pn_sha256(canonical, out, error) : pn_out_of_memory(error);
}

static pennon_status add_signed_headers(pn_storage_call *call, const char *moment,
                                        const char *token, pennon_error *error) {
    pn_bytes host = pn_url_host(call->request.url);
    PN_TRY(pn_call_header(call, "host", pn_arena_copy(&call->arena, host.data, host.size), error));
    PN_TRY(pn_call_header(call, "x-amz-content-sha256", EMPTY_DIGEST, error));
    PN_TRY(pn_call_header(call, "x-amz-date", pn_arena_strdup(&call->arena, moment), error));
    if (pn_settings_flag(call->settings, PN_SET_REQUESTER_PAYS))
        PN_TRY(pn_call_header(call, "x-amz-request-payer", "requester", error));
    return token ? pn_call_header(call, "x-amz-security-token", token, error) : PENNON_OK;
}

static pennon_status sign(pn_storage_call *call, const char *const *key, const char *region,
                          pennon_error *error) {
    char day[16], moment[24];
    time_t now = time(NULL);
    struct tm parts;
    gmtime_r(&now, &parts);
    (void)strftime(day, sizeof day, "%Y%m%d", &parts);
    (void)strftime(moment, sizeof moment, "%Y%m%dT%H%M%SZ", &parts);
    PN_TRY(add_signed_headers(call, moment, key[PN_SET_TOKEN], error));
    const char *names = NULL;
    pn_digest digest;
    PN_TRY(digest_request(call, &names, &digest, error));

    const char *secret = pn_arena_format(&call->arena, "AWS4%s", key[PN_SET_KEY]);
    const char *statement =
        pn_arena_format(&call->arena, "AWS4-HMAC-SHA256\n%s\n%s/%s/s3/aws4_request\n%s", moment,
                        day, region, hex(&digest).text);
    if (!secret || !statement) return pn_out_of_memory(error);
    const char *const steps[] = {day, region, "s3", "aws4_request", statement};
    for (size_t i = 0; i < PN_COUNT(steps); i++)
        PN_TRY(pn_hmac_sha256(i ? pn_digest_bytes(&digest) : pn_bytes_of(secret), steps[i], &digest,
                              error));
    return pn_call_header(call, "authorization",
                          pn_arena_format(&call->arena,
                                          "AWS4-HMAC-SHA256 Credential=%s/%s/%s/s3/aws4_request, "
                                          "SignedHeaders=%s, Signature=%s",
                                          key[PN_SET_KEY_ID], day, region, names,
                                          hex(&digest).text),
                          error);
}

static pennon_status check_names(const pn_storage_call *call, pennon_error *error) {
    const char *region = call->settings->values[PN_SET_REGION];
    if (!pn_is_plain_name(call->authority, "-._"))
        return pn_invalid(error, "a bucket's name holds only letters, digits, '-', '.' and '_'");
    if (region && !is_region(region)) return pn_invalid(error, "aws_region is not a region's name");
    if (pn_settings_flag(call->settings, PN_SET_S3_EXPRESS) || strstr(call->authority, "--x-s3"))
        return pn_unsupported(error, PENNON_REASON_OPTION, "S3 Express buckets are not supported");
    return check_virtual_endpoint(call, error);
}

static pennon_status prepare(pn_storage_call *call, pennon_error *error) {
    PN_TRY(check_names(call, error));
    const char *const *key = call->settings->values;
    bool is_anonymous = pn_settings_flag(call->settings, PN_SET_ANONYMOUS);
    if (!is_anonymous && !key[PN_SET_KEY_ID] != !key[PN_SET_KEY])
        return pn_invalid(error, "aws_access_key_id and aws_secret_access_key go together");
    if (!is_anonymous && !key[PN_SET_KEY]) {
        PN_TRY(pn_call_fetch(call, pn_find_aws_credentials, error));
        key = call->fetched->values;
    }
    const char *region = region_of(call);
    if (!region) return pn_out_of_memory(error);
    pn_text url = {0};
    add_bucket(&url, call, region);
    pn_s3_add_target(&url, call);
    call->request.url = pn_text_keep(&url, &call->arena);
    if (!call->request.url) return pn_out_of_memory(error);
    call->request.wanted_header = "x-amz-bucket-region";
    return is_anonymous ? PENNON_OK : sign(call, key, region, error);
}

pennon_status pn_s3_read_page(pn_storage_call *call, pn_listing_page *page, pennon_error *error) {
    const pn_xml *root = NULL;
    PN_TRY(pn_xml_parse((const char *)call->reply.body.data, &call->arena, &root, error));
    const char *is_cut = pn_xml_text(root, "IsTruncated");
    const char *token = pn_xml_text(root, "NextContinuationToken");
    page->next_token = token && token[0] ? token : NULL;
    if (strcmp(root->name, "ListBucketResult") != 0 ||
        (is_cut && strcmp(is_cut, "true") == 0 && !page->next_token))
        return pn_fail(error, PENNON_STORAGE, "the reply is not a listing in S3's second version");
    for (const pn_xml *entry = root->first_child; entry; entry = entry->next) {
        const char *key = NULL;
        if (strcmp(entry->name, "Contents") == 0) key = pn_xml_text(entry, "Key");
        if (strcmp(entry->name, "CommonPrefixes") == 0) key = pn_xml_text(entry, "Prefix");
        if (key) PN_TRY(page->visit(page->user, key, error));
    }
    return PENNON_OK;
}

const pn_service pn_s3_service = {PN_S3, prepare, learn_region, pn_s3_read_page};
