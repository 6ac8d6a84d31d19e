/* The roles of containers and of instances, from the services beside them. */
#include "storage/cloud/aws/aws.h"

#define CONTAINER_HOST "http://169.254.170.2"
#define INSTANCE_HOST "http://169.254.169.254"
#define INSTANCE_HOST_IPV6 "http://[fd00:ec2::254]"

/* For each request, so that two that go unanswered are over within two seconds. */
enum { INSTANCE_TIMEOUT_MS = 900 };

/* The hosts to which AWS lets a container's token travel in the clear. */
static bool is_container_host(const char *url) {
    pn_bytes host = pn_url_host(url);
    char name[32] = "";
    memcpy(name, host.data, pn_min(host.size, sizeof name - 1));
    char *port = strrchr(name, ':');
    if (port && !strchr(port, ']')) *port = '\0';
    bool is_loopback = pn_without_prefix(name, "127.") && !name[strspn(name, "0123456789.")];
    return host.size < sizeof name &&
           (is_loopback ||
            pn_is_among(name, "localhost [::1] 169.254.170.2 169.254.170.23 [fd00:ec2::23]"));
}

pennon_status pn_aws_ask_container(pn_fetch *fetch) {
    const char *const *values = fetch->settings->values;
    const char *path = values[PN_SET_CONTAINER_PATH], *whole = values[PN_SET_CONTAINER_URL];
    if (!path && !whole)
        return pn_invalid(fetch->error,
                          "a container's role needs AWS_CONTAINER_CREDENTIALS_FULL_URI "
                          "or AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
    if (!path && strncmp(whole, "https://", 8) != 0 && !is_container_host(whole))
        return pn_invalid(fetch->error,
                          "aws_container_credentials_full_uri must use HTTPS, or name "
                          "this machine or the container's agent");
    char *token = NULL;
    if (values[PN_SET_CONTAINER_TOKEN_FILE])
        PN_TRY(pn_fetch_file(fetch, values[PN_SET_CONTAINER_TOKEN_FILE], &token));
    pn_text url = {0};
    if (path) pn_text_add(&url, CONTAINER_HOST "/");
    pn_text_add(&url, path ? path + strspn(path, "/") : whole);
    pn_http_request request = pn_fetch_request_to(fetch, NULL, &url);
    pn_headers_set_optional(&request.headers, "authorization",
                            token ? token : values[PN_SET_CONTAINER_TOKEN]);
    PN_TRY(pn_fetch_nearby(fetch, request, 0));
    return pn_aws_keep_json_key(fetch);
}

static pennon_status ask_instance_for(pn_fetch *fetch, const char *method, const char *path,
                                      const char *name, pennon_option header) {
    const pn_settings *settings = fetch->settings;
    const char *endpoint = settings->values[PN_SET_METADATA_ENDPOINT];
    const char *timeout = settings->values[PN_SET_METADATA_TIMEOUT];
    if (!endpoint)
        endpoint = pn_settings_say(settings, PN_SET_METADATA_MODE, "IPv6") ? INSTANCE_HOST_IPV6
                                                                           : INSTANCE_HOST;
    pn_text url = {0};
    pn_add_endpoint(&url, endpoint, "http");
    pn_text_add(&url, path);
    pn_url_encode(&url, name, "+=,@");
    pn_http_request request = pn_fetch_request_to(fetch, method, &url);
    pn_headers_set_optional(&request.headers, header.key, header.value);
    return pn_fetch_nearby(fetch, request, timeout ? pn_value_ms(timeout) : INSTANCE_TIMEOUT_MS);
}

/* Leaves *token NULL if the service's first version, which has no sessions, is worth a try: in a
 * container, the answer is often dropped on its way back, and some proxies refuse a PUT. */
static pennon_status start_session(pn_fetch *fetch, const char **token) {
    pennon_status status =
        ask_instance_for(fetch, "PUT", "/latest/api/token", "",
                         (pennon_option){"x-aws-ec2-metadata-token-ttl-seconds", "300"});
    if (status == PENNON_OK) {
        *token = pn_arena_strdup(&fetch->arena, pn_fetch_body(fetch));
        return *token ? PENNON_OK : pn_out_of_memory(fetch->error);
    }
    int answer = fetch->reply.status;
    bool lacks_sessions = answer ? answer >= 403 && answer <= 405 : fetch->reply.is_in_doubt;
    return status == PENNON_STORAGE && lacks_sessions &&
                   !pn_settings_flag(fetch->settings, PN_SET_METADATA_V1_DISABLED)
               ? PENNON_OK
               : status;
}

pennon_status pn_aws_ask_instance(pn_fetch *fetch) {
    static const char roles[] = "/latest/meta-data/iam/security-credentials/";
    if (pn_settings_flag(fetch->settings, PN_SET_METADATA_DISABLED))
        return pn_fail(fetch->error, PENNON_STORAGE, "it is disabled");
    pennon_option session = {"x-aws-ec2-metadata-token", NULL};
    PN_TRY(start_session(fetch, &session.value));
    PN_TRY(ask_instance_for(fetch, NULL, roles, "", session));
    const char *role =
        pn_arena_copy(&fetch->arena, pn_fetch_body(fetch), strcspn(pn_fetch_body(fetch), "\r\n"));
    if (!role) return pn_out_of_memory(fetch->error);
    PN_TRY(ask_instance_for(fetch, NULL, roles, role, session));
    return pn_aws_keep_json_key(fetch);
}
