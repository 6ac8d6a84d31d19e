/* AWS Signature Version 4. */
#include "storage/cloud/aws/aws.h"
#include "storage/cloud/crypto.h"

enum { LONGEST_REGION = 31 };

bool pn_is_aws_region(const char *text) {
    return text && strlen(text) <= LONGEST_REGION && pn_is_plain_name(text, "-_");
}

void pn_add_aws_host(pn_text *url, const char *start, const char *region) {
    pn_text_format(url, "%s.%s.amazonaws.com%s", start, region,
                   strncmp(region, "cn-", 3) == 0 ? ".cn" : "");
}

/* The others may be meant for a gateway, which takes them off. */
static bool is_signed(const char *name) {
    return pn_is_among(name, "host content-md5 content-type") ||
           pn_without_prefix(name, "x-amz-") || pn_without_prefix(name, "x-goog-");
}

/* Each run of spaces counts as one, and those at the ends as none. */
static void add_canonical_value(pn_text *text, const char *value) {
    for (bool is_first = true; *(value += strspn(value, " \t")); is_first = false) {
        size_t size = strcspn(value, " \t");
        pn_text_format(text, "%s%.*s", is_first ? "" : " ", (int)size, value);
        value += size;
    }
}

static pennon_status digest_request(const pn_http_request *request, const char *payload,
                                    const char **header_names, pn_digest *out,
                                    pennon_error *error) {
    const char *path = pn_url_path(request->url), *query = strchr(path, '?');
    pn_text text = {0}, names = {0};
    pn_text_format(&text, "%s\n%s%.*s\n%s\n", request->method ? request->method : "GET",
                   path[0] == '/' ? "" : "/", (int)strcspn(path, "?"), path,
                   query ? query + 1 : "");
    for (size_t i = 0; i < request->headers.count; i++) {
        pennon_option header = request->headers.items[i];
        if (!is_signed(header.key)) continue;
        pn_text_format(&text, "%s:", header.key);
        add_canonical_value(&text, header.value);
        pn_text_add(&text, "\n");
        pn_text_format(&names, "%s%s", names.size ? ";" : "", header.key);
    }
    pn_text_format(&text, "\n%s\n%s", pn_text_view(&names), payload);
    const char *canonical = pn_text_keep(&text, request->headers.arena);
    *header_names = pn_text_keep(&names, request->headers.arena);
    if (!canonical || !*header_names) return pn_out_of_memory(error);
    return pn_digest_of(PN_SHA256, pn_bytes_of(canonical), out, error);
}

static void add_headers(const pn_aws_signer *signer, pn_http_request *request, const char *moment,
                        const char *payload) {
    pn_headers *headers = &request->headers;
    pn_bytes host = pn_url_host(request->url);
    if (!pn_headers_get(headers, "host"))
        pn_headers_set(headers, "host", pn_arena_copy(headers->arena, host.data, host.size));
    if (strcmp(signer->service, "s3") == 0)
        pn_headers_set(headers, "x-amz-content-sha256", pn_arena_strdup(headers->arena, payload));
    pn_headers_set(headers, "x-amz-date", pn_arena_strdup(headers->arena, moment));
    pn_headers_set_optional(headers,
                            signer->token_header ? signer->token_header : "x-amz-security-token",
                            signer->key->values[PN_SET_TOKEN]);
}

pennon_status pn_aws_sign(const pn_aws_signer *signer, pn_http_request *request,
                          pennon_error *error) {
    if (!request->url) return pn_out_of_memory(error);
    pn_arena *arena = request->headers.arena;
    int64_t now = pn_now_ms();
    pn_date_text day = pn_date_print(now, "%Y%m%d"), moment = pn_date_print(now, "%Y%m%dT%H%M%SZ");
    pn_digest digest = {0};
    if (!signer->payload) PN_TRY(pn_digest_of(PN_SHA256, request->body, &digest, error));
    pn_hex_digest body = pn_digest_hex(&digest);
    const char *payload = signer->payload ? signer->payload : body.text, *names = NULL;
    add_headers(signer, request, moment.text, payload);
    PN_TRY(digest_request(request, payload, &names, &digest, error));

    const char *const *key = signer->key->values;
    const char *secret = pn_arena_format(arena, "AWS4%s", key[PN_SET_KEY]);
    const char *scope =
        pn_arena_format(arena, "%s/%s/%s/aws4_request", day.text, signer->region, signer->service);
    const char *statement = scope ? pn_arena_format(arena, "AWS4-HMAC-SHA256\n%s\n%s\n%s",
                                                    moment.text, scope, pn_digest_hex(&digest).text)
                                  : NULL;
    if (!secret || !statement) return pn_out_of_memory(error);
    const char *const steps[] = {day.text, signer->region, signer->service, "aws4_request",
                                 statement};
    for (size_t i = 0; i < PN_COUNT(steps); i++)
        PN_TRY(pn_hmac_sha256(i ? pn_digest_bytes(&digest) : pn_bytes_of(secret), steps[i], &digest,
                              error));
    pn_headers_set(
        &request->headers, "authorization",
        pn_arena_format(arena, "AWS4-HMAC-SHA256 Credential=%s/%s, SignedHeaders=%s, Signature=%s",
                        key[PN_SET_KEY_ID], scope, names, pn_digest_hex(&digest).text));
    return request->headers.failed ? pn_out_of_memory(error) : PENNON_OK;
}
