#include "storage/service.h"

#include <strings.h>

#include "storage/location.h"

const pn_service *pn_service_for(const char *location) {
    static const struct {
        const char *start;
        const pn_service *service;
    } schemes[] = {
        {"s3://", &pn_s3_service},      {"s3a://", &pn_s3_service},
        {"gs://", &pn_gcs_service},     {"az://", &pn_azure_service},
        {"abfs://", &pn_azure_service}, {"abfss://", &pn_azure_service},
        {"http://", &pn_web_service},   {"https://", &pn_web_service},
    };
    for (size_t i = 0; i < PN_COUNT(schemes); i++) {
        if (strncasecmp(location, schemes[i].start, strlen(schemes[i].start)) == 0)
            return schemes[i].service;
    }
    return NULL;
}

pennon_status pn_call_header(pn_storage_call *call, const char *name, const char *value,
                             pennon_error *error) {
    if (!value) return pn_out_of_memory(error);
    assert(call->request.header_count < PN_MOST_HEADERS);
    call->headers[call->request.header_count++] = (pennon_option){name, value};
    return PENNON_OK;
}

pennon_status pn_call_bearer(pn_storage_call *call, const char *token, pennon_error *error) {
    return pn_call_header(call, "authorization", pn_arena_format(&call->arena, "Bearer %s", token),
                          error);
}

bool pn_is_plain_name(const char *name, const char *extra) {
    for (const char *at = name; *at; at++) {
        bool is_letter = (*at | 0x20) >= 'a' && (*at | 0x20) <= 'z';
        if (!is_letter && (*at < '0' || *at > '9') && !strchr(extra, *at)) return false;
    }
    return name[0] && name[0] != '.';
}

bool pn_is_error_code(const char *code) {
    return code && strlen(code) < 40 && pn_is_plain_name(code, "_") && !strpbrk(code, "0123456789");
}

void pn_add_endpoint(pn_text *out, const char *endpoint, const char *scheme) {
    size_t size = strlen(endpoint);
    while (size && endpoint[size - 1] == '/') size--;
    if (!pn_location_scheme(endpoint).size) pn_text_format(out, "%s://", scheme);
    pn_text_add_bytes(out, endpoint, size);
}
