/* Storage options, understood: every alias resolved, and the environment, the user's options and a
 * catalog's laid over each other in that order. */
#ifndef PN_STORAGE_SETTINGS_H
#define PN_STORAGE_SETTINGS_H

#include "base/alloc.h"
#include "storage/http/http.h"

typedef enum pn_cloud { PN_WEB, PN_S3, PN_GCS, PN_AZURE, PN_CLOUD_COUNT } pn_cloud;

typedef enum pn_setting {
    PN_SET_NOTHING, /* where options go that only matter to writers */
    PN_SET_ALLOW_HTTP,
    PN_SET_ALLOW_INVALID_CERTIFICATES,
    PN_SET_CA_FILE,
    PN_SET_PROXY_URL,
    PN_SET_PROXY_EXCLUDES,
    PN_SET_USER_AGENT,
    PN_SET_CONNECT_TIMEOUT,
    PN_SET_REQUEST_TIMEOUT,
    PN_SET_RETRY_TIMEOUT,
    PN_SET_MAX_RETRIES,
    PN_SET_EXPIRES_AT,
    PN_SET_REFRESH_OFFSET,
    PN_SET_AMBIENT,
    PN_SET_ANONYMOUS,
    PN_SET_ENDPOINT,
    PN_SET_METADATA_ENDPOINT,
    PN_SET_METADATA_DISABLED,
    PN_SET_TOKEN_ENDPOINT,
    PN_SET_REGION,
    PN_SET_VIRTUAL_HOST,
    PN_SET_REQUESTER_PAYS,
    PN_SET_S3_EXPRESS,
    PN_SET_ROLE,
    PN_SET_ROLE_SESSION,
    PN_SET_CONTAINER_TOKEN,
    PN_SET_CONTAINER_TOKEN_FILE,
    PN_SET_ACCOUNT,
    PN_SET_EMULATOR,
    PN_SET_CLIENT_ID,
    PN_SET_TENANT,
    /* Each of the rest gives credentials. A layer that has one hides all of them in lower layers,
     * so that a key is never paired with another key's session token. */
    PN_SET_KEY_ID,
    PN_SET_KEY,
    PN_SET_TOKEN,
    PN_SET_KEY_FILE,
    PN_SET_DEFAULT_KEY_FILE,
    PN_SET_PROFILE,
    PN_SET_IDENTITY_FILE,
    PN_SET_CONTAINER_PATH,
    PN_SET_CONTAINER_URL,
    PN_SET_SAS,
    PN_SET_CLIENT_SECRET,
    PN_SETTING_COUNT
} pn_setting;

/* Shared, and constant once it is made. Credentials that a service hands out take this form too. */
typedef struct pn_settings {
    pn_refs refs;
    pn_arena arena;
    const char *values[PN_SETTING_COUNT]; /* NULL if not set; never empty */
    pn_http_policy policy;
    bool may_use_ambient; /* credentials from this machine's environment, files and roles */
    int64_t expires_ms;   /* 0: never */
    int64_t renew_ms;
} pn_settings;

typedef struct pn_option_list {
    const pennon_option *items;
    size_t count;
} pn_option_list;

/* Refuses a NULL anywhere. */
PN_STATUS pn_options_copy(pn_arena *arena, pn_option_list given, pn_option_list *out,
                          pennon_error *error);

/* PN_SET_NOTHING if the cloud has no option of that name. */
pn_setting pn_option_setting(pn_cloud cloud, const char *key);

/* Empty ones. NULL if memory ran out. */
pn_settings *pn_settings_create(void);
void pn_settings_release(pn_settings *settings);

/* An unknown key among `given` is PENNON_REASON_OPTION; among `vended`, which users cannot change,
 * it is passed over. With PN_WEB, the result is just a policy for pn_http_send(). */
PN_STATUS pn_settings_read(pn_cloud cloud, pn_option_list given, pn_option_list vended,
                           pn_settings **out, pennon_error *error);

bool pn_settings_flag(const pn_settings *settings, pn_setting setting);

/* Sets the expiry, and a time for renewal `margin_ms` before it, or halfway if that is later. */
void pn_settings_expire(pn_settings *settings, int64_t expires_ms, int64_t margin_ms);

/* Whether a key is one of that cloud's own options, and not one that every store has. */
bool pn_option_is_of(pn_cloud cloud, const char *key);

/* Whether an option decides who receives a cloud's requests, while `trusted` does not replace it
 * and the environment does not say the same. */
bool pn_option_diverts(pn_cloud cloud, pennon_option option, pn_option_list trusted);

#endif
