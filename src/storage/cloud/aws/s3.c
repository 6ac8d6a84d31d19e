/* S3, and the servers that speak its protocol. */
#include "base/hash.h"
#include "storage/cloud/aws/profile.h"
#include "storage/http/curl.h"
#include "storage/location.h"

#define REGION_HEADER "x-amz-bucket-region"

enum { REGION_SIZE = 32, REMEMBERED_BUCKETS = 64, SESSION_LIFE_MS = 5 * 60 * 1000 };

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

/* NULL if memory ran out. */
static const char *region_of(const pn_storage_call *call, pn_arena *arena) {
    uint64_t bucket = bucket_hash(call);
    pn_network_lock();
    struct bucket_region known = regions[bucket % REMEMBERED_BUCKETS];
    pn_network_unlock();
    if (known.bucket == bucket) return pn_arena_strdup(arena, known.region);
    const char *region = call->settings->values[PN_SET_REGION];
    return region ? region : "us-east-1";
}

/* A redirect's own address is never used: only the region is taken from it. */
static bool learn_region(pn_storage_call *call) {
    const char *region =
        strcmp(call->request.wanted_header, REGION_HEADER) == 0 ? call->reply.header : "";
    const pn_xml *root = NULL;
    if (!region[0] &&
        pn_xml_parse((const char *)call->reply.body.data, &call->arena, &root, NULL) == PENNON_OK)
        region = pn_xml_text(root, "Region");
    int status = call->reply.status;
    if ((status != 301 && status != 307 && status != 400) || !pn_is_aws_region(region))
        return false;
    struct bucket_region learned = {.bucket = bucket_hash(call)};
    memcpy(learned.region, region, strlen(region) + 1); /* pn_is_aws_region() has bounded it */
    pn_network_lock();
    regions[learned.bucket % REMEMBERED_BUCKETS] = learned;
    pn_network_unlock();
    return true;
}

/* The parameters are in the order that a signature needs. */
static void add_listing(pn_text *url, const pn_storage_call *call) {
    pn_text_add(url, "/?");
    pn_url_parameter(url, "continuation-token", call->page_token);
    pn_url_parameter(url, "delimiter", call->is_recursive ? NULL : "/");
    pn_url_parameter(url, "list-type", "2");
    pn_text_format(url, "&max-keys=%zu", call->page_size);
    pn_url_parameter(url, "prefix", call->key);
}

void pn_s3_add_target(pn_text *url, const pn_storage_call *call) {
    if (call->operation == PN_CALL_LIST) {
        add_listing(url, call);
    } else if (call->operation == PN_CALL_DELETE_MANY) {
        pn_text_add(url, "/?delete=");
    } else {
        pn_text_add(url, "/");
        pn_url_encode(url, call->key, "/");
        if (call->operation >= PN_CALL_BEGIN_PARTS) pn_text_add(url, "?");
        if (call->operation == PN_CALL_BEGIN_PARTS) pn_text_add(url, "uploads=");
        if (call->operation == PN_CALL_PUT_PART)
            pn_text_format(url, "partNumber=%zu", call->part_number);
        if (call->operation > PN_CALL_BEGIN_PARTS)
            pn_url_parameter(url, "uploadId", call->upload_id);
    }
}

/* The "usw2-az1" of a directory bucket, which is named NAME--usw2-az1--x-s3; otherwise empty. */
static pn_bytes zone_of(const char *bucket) {
    const char *last = NULL, *before = NULL;
    for (const char *at = bucket; (at = strstr(at, "--")); at += 2) {
        before = last;
        last = at;
    }
    if (!before || !pn_is_among(last, "--x-s3 --xa-s3")) return (pn_bytes){0};
    return (pn_bytes){(const uint8_t *)before + 2, (size_t)(last - before - 2)};
}

bool pn_call_is_for_s3_express(const pn_storage_call *call) {
    return call->service->cloud == PN_S3 &&
           (zone_of(call->authority).size || pn_settings_flag(call->settings, PN_SET_S3_EXPRESS));
}

static bool is_address(pn_bytes host) {
    size_t size = strspn((const char *)host.data, "0123456789.:");
    return size >= host.size || host.data[0] == '[';
}

static void add_custom_bucket(pn_text *url, const pn_storage_call *call, const char *endpoint) {
    pn_bytes host = pn_url_host(endpoint);
    /* As in Lance, an endpoint for virtual_hosted_style_request has the bucket in it already. */
    if (pn_settings_flag(call->settings, PN_SET_VIRTUAL_HOST)) {
        pn_add_endpoint(url, endpoint, "https");
    } else if (pn_settings_flag(call->settings, PN_SET_BUCKET_BEFORE_ENDPOINT) &&
               !is_address(host)) {
        pn_bytes scheme = pn_location_scheme(endpoint);
        pn_text_format(url, "%.*s://%s.%.*s", scheme.size ? (int)scheme.size : 5,
                       scheme.size ? endpoint : "https", call->authority, (int)host.size,
                       (const char *)host.data);
    } else {
        pn_add_endpoint(url, endpoint, "https");
        pn_text_format(url, "/%s", call->authority);
    }
}

static void add_bucket(pn_text *url, const pn_storage_call *call, const char *region) {
    const pn_settings *settings = call->settings;
    pn_bytes zone = zone_of(call->authority);
    if (settings->values[PN_SET_ENDPOINT]) {
        add_custom_bucket(url, call, settings->values[PN_SET_ENDPOINT]);
    } else if (zone.size) {
        pn_text_format(url, "https://%s.s3express-%.*s", call->authority, (int)zone.size,
                       (const char *)zone.data);
        pn_add_aws_host(url, "", region);
    } else if (pn_settings_flag(settings, PN_SET_VIRTUAL_HOST) ||
               pn_settings_flag(settings, PN_SET_BUCKET_BEFORE_ENDPOINT)) {
        pn_text_format(url, "https://%s.", call->authority);
        pn_add_aws_host(url, "s3", region);
    } else {
        pn_add_aws_host(url, "https://s3", region);
        pn_text_format(url, "/%s", call->authority);
    }
}

/* Such an endpoint is one bucket's, so it would answer for another with the wrong bucket's files.
 */
static pennon_status check_virtual_endpoint(const pn_storage_call *call, pennon_error *error) {
    const char *home = call->access->home;
    if (!call->settings->values[PN_SET_ENDPOINT] ||
        call->settings->origins[PN_SET_ENDPOINT] == PN_FROM_SCOPE ||
        !pn_settings_flag(call->settings, PN_SET_VIRTUAL_HOST) || !home ||
        pn_service_for(home) != call->service ||
        pn_bytes_equal(pn_url_host(home), pn_bytes_of(call->authority)))
        return PENNON_OK;
    return pn_invalid(error,
                      "a virtual-host endpoint serves the table's bucket alone; use path style");
}

static pennon_status check_names(const pn_storage_call *call, pennon_error *error) {
    const char *const *values = call->settings->values;
    if (!pn_is_plain_name(call->authority, "-._"))
        return pn_invalid(error, "a bucket's name holds only letters, digits, '-', '.' and '_'");
    if (values[PN_SET_REGION] && !pn_is_aws_region(values[PN_SET_REGION]))
        return pn_invalid(error, "aws_region is not a region's name");
    if (pn_call_is_for_s3_express(call) && !values[PN_SET_ENDPOINT] &&
        (!zone_of(call->authority).size || !values[PN_SET_REGION]))
        return pn_invalid(error,
                          "S3 Express needs aws_region, and a bucket named NAME--ZONE--x-s3");
    return check_virtual_endpoint(call, error);
}

static bool holds_key(const pn_settings *settings) {
    return settings->values[PN_SET_KEY] &&
           (settings->is_vended || (!settings->values[PN_SET_FURTHER_ROLE] &&
                                    !pn_settings_say(settings, PN_SET_SOURCE, "ecs irsa")));
}

static pennon_status ask_for_session(pn_fetch *fetch, const pn_settings *key) {
    const char *region = region_of(fetch->call, &fetch->arena);
    if (!region) return pn_out_of_memory(fetch->error);
    pn_text url = {0};
    add_bucket(&url, fetch->call, region);
    pn_text_add(&url, "/?session=");
    pn_http_request request = pn_fetch_request_to(fetch, NULL, &url);
    const pn_aws_signer signer = {.key = key, .region = region, .service = "s3"};
    PN_TRY(pn_aws_sign(&signer, &request, fetch->error));
    PN_TRY(pn_fetch_send(fetch, request));
    const pn_xml *root = NULL;
    PN_TRY(pn_xml_parse(pn_fetch_body(fetch), &fetch->arena, &root, fetch->error));
    PN_TRY(pn_aws_keep_xml_key(fetch, root));
    if (!fetch->out->expires_ms) pn_fetch_expires(fetch, pn_now_ms() + SESSION_LIFE_MS);
    return PENNON_OK;
}

/* S3 Express trades a key for one that is good for one bucket and five minutes. */
static pennon_status create_session(pn_fetch *fetch) {
    if (holds_key(fetch->settings)) return ask_for_session(fetch, fetch->settings);
    pn_grant *grant = NULL;
    pn_settings *key = NULL;
    pennon_status status = pn_credentials_get(fetch->call, fetch->settings->identity,
                                              pn_find_aws_credentials, &grant, &key, fetch->error);
    if (status == PENNON_OK) status = ask_for_session(fetch, key);
    if (status == PENNON_STORAGE && key) pn_lease_revoke(&grant->lease, key);
    pn_settings_release(key);
    pn_grant_release(grant);
    return status;
}

static pennon_status sign(pn_storage_call *call, const char *region, pennon_error *error) {
    const pn_settings *settings = call->settings;
    pn_aws_signer signer = {.region = region, .service = "s3"};
    if (!settings->values[PN_SET_KEY_ID] != !settings->values[PN_SET_KEY])
        return pn_invalid(error, "aws_access_key_id and aws_secret_access_key go together");
    if (pn_call_is_for_s3_express(call)) {
        pn_text identity = {0};
        pn_text_format(&identity, "%s/%s", call->authority, settings->identity);
        PN_TRY(pn_credentials_get(call, pn_text_keep(&identity, &call->arena), create_session,
                                  &call->grant, &call->fetched, error));
        signer.token_header = "x-amz-s3session-token";
    } else if (!holds_key(settings)) {
        PN_TRY(pn_call_fetch(call, pn_find_aws_credentials, error));
    }
    signer.key = call->fetched ? call->fetched : settings;
    if (pn_settings_flag(settings, PN_SET_UNSIGNED_PAYLOAD)) signer.payload = "UNSIGNED-PAYLOAD";
    return pn_aws_sign(&signer, &call->request, error);
}

static pennon_status prepare(pn_storage_call *call, pennon_error *error) {
    PN_TRY(check_names(call, error));
    const char *region = region_of(call, &call->arena);
    if (!region) return pn_out_of_memory(error);
    pn_text url = {0};
    add_bucket(&url, call, region);
    pn_s3_add_target(&url, call);
    PN_TRY(pn_text_store(&url, &call->arena, &call->request.url, error));
    if (!call->request.wanted_header) call->request.wanted_header = REGION_HEADER;
    PN_TRY(pn_s3_add_headers(call, error));
    return pn_settings_flag(call->settings, PN_SET_ANONYMOUS) ? PENNON_OK
                                                              : sign(call, region, error);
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
    for (const pn_xml *element = root->first_child; element; element = element->next) {
        pn_listed_key entry = {.size = pn_xml_text(element, "Size"),
                               .modified = pn_xml_text(element, "LastModified")};
        if (strcmp(element->name, "Contents") == 0) entry.key = pn_xml_text(element, "Key");
        if (strcmp(element->name, "CommonPrefixes") == 0)
            entry.key = pn_xml_text(element, "Prefix");
        if (!entry.key || !entry.key[0]) continue;
        entry.is_directory = entry.key[strlen(entry.key) - 1] == '/';
        PN_TRY(page->visit(page->user, &entry, error));
    }
    return PENNON_OK;
}

void pn_s3_list_parts(const pn_storage_call *call, const pn_part_receipt *parts, size_t count,
                      pn_text *body) {
    pn_text_add(body, "<CompleteMultipartUpload>");
    for (size_t i = 0; i < count; i++) {
        pn_text_format(body, "<Part><PartNumber>%zu</PartNumber>", i + 1);
        pn_xml_add(body, "ETag", parts[i].tag);
        if (parts[i].checksum[0])
            pn_xml_add(body, pn_s3_checksum_element(call->settings), parts[i].checksum);
        pn_text_add(body, "</Part>");
    }
    pn_text_add(body, "</CompleteMultipartUpload>");
}

const pn_service pn_s3_service = {
    .cloud = PN_S3,
    .complete = pn_profile_complete,
    .prepare = prepare,
    .learn = learn_region,
    .read_page = pn_s3_read_page,
    .claim_header = "x-amz-meta-pennon",
    .list_parts = pn_s3_list_parts,
    .tracks_uploads = true,
};
