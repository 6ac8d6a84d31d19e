/* The roles of containers and of instances, from the services beside them. */
#include "storage/cloud/aws/aws.h"

#define CONTAINER_HOST "http://169.254.170.2"
#define ROLES "/latest/meta-data/iam/security-credentials/"
#define INSTANCE_HOST "http://169.254.169.254"
#define INSTANCE_HOST_IPV6 "http://[fd00:ec2::254]"

/* For each request until the service has answered one, so that two are over within two seconds. */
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

typedef struct instance {
    pn_fetch *fetch;
    const char *session; /* NULL in the service's first version */
    bool has_answered;
} instance;

static pennon_status ask_for(instance *self, const char *method, const char *path,
                             const char *name) {
    const pn_settings *settings = self->fetch->settings;
    const char *endpoint = settings->values[PN_SET_METADATA_ENDPOINT];
    const char *timeout = settings->values[PN_SET_METADATA_TIMEOUT];
    if (!endpoint)
        endpoint = pn_settings_say(settings, PN_SET_METADATA_MODE, "IPv6") ? INSTANCE_HOST_IPV6
                                                                           : INSTANCE_HOST;
    pn_text url = {0};
    pn_add_endpoint(&url, endpoint, "http");
    pn_text_add(&url, path);
    pn_url_encode(&url, name, "+=,@");
    pn_http_request request = pn_fetch_request_to(self->fetch, method, &url);
    if (method) pn_headers_set(&request.headers, "x-aws-ec2-metadata-token-ttl-seconds", "300");
    pn_headers_set_optional(&request.headers, "x-aws-ec2-metadata-token", self->session);
    uint64_t timeout_ms = timeout ? pn_value_ms(timeout) : INSTANCE_TIMEOUT_MS;
    PN_TRY(pn_fetch_nearby(self->fetch, request, self->has_answered ? 0 : timeout_ms));
    self->has_answered = true;
    return PENNON_OK;
}

static pennon_status list_roles_in_session(instance *self) {
    pn_fetch *fetch = self->fetch;
    PN_TRY(ask_for(self, "PUT", "/latest/api/token", ""));
    self->session = pn_arena_strdup(&fetch->arena, pn_fetch_body(fetch));
    return self->session ? ask_for(self, NULL, ROLES, "") : pn_out_of_memory(fetch->error);
}

/* The service's first version has no sessions. It is worth a try because in a container the answer
 * to the PUT is often dropped on its way back, and some proxies refuse it. If that version is
 * turned off, the answer may just have been slow. */
static pennon_status list_roles(instance *self) {
    const pn_http_reply *reply = &self->fetch->reply;
    pennon_status status = list_roles_in_session(self);
    bool was_silent = !reply->status && reply->is_in_doubt;
    if (status != PENNON_STORAGE || self->has_answered ||
        !(was_silent || (reply->status >= 403 && reply->status <= 405)) ||
        pn_settings_flag(self->fetch->settings, PN_SET_METADATA_V1_DISABLED))
        return status;
    status = ask_for(self, NULL, ROLES, "");
    return was_silent && reply->status == 401 ? list_roles_in_session(self) : status;
}

pennon_status pn_aws_ask_instance(pn_fetch *fetch) {
    if (pn_settings_flag(fetch->settings, PN_SET_METADATA_DISABLED))
        return pn_fail(fetch->error, PENNON_STORAGE, "it is disabled");
    instance self = {.fetch = fetch};
    PN_TRY(list_roles(&self));
    const char *role =
        pn_arena_copy(&fetch->arena, pn_fetch_body(fetch), strcspn(pn_fetch_body(fetch), "\r\n"));
    if (!role) return pn_out_of_memory(fetch->error);
    PN_TRY(ask_for(&self, NULL, ROLES, role));
    return pn_aws_keep_json_key(fetch);
}
