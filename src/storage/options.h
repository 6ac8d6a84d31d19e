/* The storage options that there are: their names, what each sets, and how far each is trusted.
 *
 *   aws_region                 for every location
 *   bucket.NAME.aws_region     for those in one bucket
 *   base_2.aws_region          for those below the base path with that id
 *
 * docs/storage.md has the same list for users. */
#ifndef PN_STORAGE_OPTIONS_H
#define PN_STORAGE_OPTIONS_H

#include "base/alloc.h"
#include "base/error.h"

#define PN_HEADER_PREFIX "headers."

typedef enum pn_cloud { PN_WEB, PN_S3, PN_GCS, PN_AZURE, PN_CLOUD_COUNT } pn_cloud;

typedef enum pn_setting {
    PN_SET_NOTHING, /* where options go that have no meaning here */
    PN_SET_ALLOW_HTTP,
    PN_SET_ALLOW_INVALID_CERTIFICATES,
    PN_SET_CA_FILE,
    PN_SET_CA_TEXT,
    PN_SET_DISTRUSTS_SYSTEM,
    PN_SET_PROXY_URL,
    PN_SET_PROXY_EXCLUDES,
    PN_SET_USER_AGENT,
    PN_SET_CONNECT_TIMEOUT,
    PN_SET_REQUEST_TIMEOUT,
    PN_SET_RETRY_TIMEOUT,
    PN_SET_MAX_RETRIES, /* the last of those that shape any connection */
    PN_SET_HEADER,
    PN_SET_EXPIRES_AT,
    PN_SET_REFRESH_OFFSET,
    PN_SET_AMBIENT,
    PN_SET_ANONYMOUS,

    PN_SET_ENDPOINT,
    PN_SET_REGION,
    PN_SET_VIRTUAL_HOST,
    PN_SET_BUCKET_BEFORE_ENDPOINT,
    PN_SET_REQUESTER_PAYS,
    PN_SET_S3_EXPRESS,
    PN_SET_ACCOUNT,
    PN_SET_EMULATOR,
    PN_SET_EMULATOR_URL,
    PN_SET_FABRIC,

    PN_SET_CONTENT_TYPE,
    PN_SET_PART_SIZE,
    PN_SET_ENCRYPTION,
    PN_SET_KMS_KEY,
    PN_SET_BUCKET_KEY,
    PN_SET_CUSTOMER_KEY,
    PN_SET_UNSIGNED_PAYLOAD,
    PN_SET_CHECKSUM,
    PN_SET_CONDITIONAL_PUT,
    PN_SET_NO_BULK_DELETE,

    /* How credentials are fetched. */
    PN_SET_SOURCE,
    PN_SET_METADATA_ENDPOINT,
    PN_SET_METADATA_MODE,
    PN_SET_METADATA_DISABLED,
    PN_SET_METADATA_V1_DISABLED,
    PN_SET_METADATA_TIMEOUT,
    PN_SET_METADATA_SECRET,
    PN_SET_TOKEN_ENDPOINT,
    PN_SET_SSO_ENDPOINT,
    PN_SET_OIDC_ENDPOINT,
    PN_SET_PROFILE,
    PN_SET_CONFIG_FILE,
    PN_SET_CREDENTIALS_FILE,
    PN_SET_IGNORES_PROFILE_ENDPOINT,
    PN_SET_ROLE,
    PN_SET_FURTHER_ROLE,
    PN_SET_ROLE_SESSION,
    PN_SET_EXTERNAL_ID,
    PN_SET_CONTAINER_TOKEN,
    PN_SET_CONTAINER_TOKEN_FILE,
    PN_SET_CLIENT_ID,
    PN_SET_OBJECT_ID,
    PN_SET_RESOURCE_ID,
    PN_SET_TENANT,
    PN_SET_AZURE_CLI,
    PN_SET_FABRIC_URL,
    PN_SET_FABRIC_HOST,
    PN_SET_FABRIC_CLUSTER,

    /* Each of the rest gives credentials. A layer that has one, or a profile, hides all of them in
     * lower layers, so that a key is never paired with another key's session token. */
    PN_SET_KEY_ID,
    PN_SET_KEY,
    PN_SET_TOKEN,
    PN_SET_KEY_FILE,
    PN_SET_DEFAULT_KEY_FILE,
    PN_SET_IDENTITY_FILE,
    PN_SET_CONTAINER_PATH,
    PN_SET_CONTAINER_URL,
    PN_SET_SAS,
    PN_SET_CLIENT_SECRET,
    PN_SET_FABRIC_TOKEN,
    PN_SETTING_COUNT
} pn_setting;

static inline bool pn_setting_gives_credentials(pn_setting setting) {
    return setting >= PN_SET_KEY_ID || setting == PN_SET_PROFILE;
}

typedef enum pn_option_trait {
    PN_PUBLIC = 1, /* never a secret, so a plan's JSON may show it */
    PN_SECRET = 2, /* the environment's is withheld with the machine's credentials, as those are */
    /* It decides who receives requests, which file is read or sent, or which program is run. */
    PN_ROUTE = 4,
    PN_VENDED = 8,      /* a catalog's server may set it */
    PN_GIVEN_ONLY = 16, /* other programs have a variable of that name */
} pn_option_trait;

typedef enum pn_option_kind {
    PN_OPTION_TEXT,
    PN_OPTION_FLAG,
    PN_OPTION_NUMBER,
    PN_OPTION_DURATION,
    PN_OPTION_CHOICE
} pn_option_kind;

/* Each name also goes with a prefix of its cloud. The environment is searched for the name in upper
 * case, but only with such a prefix, and then for `variables`. */
typedef struct pn_known_option {
    pn_cloud cloud; /* PN_WEB: every one */
    pn_setting setting;
    pn_option_kind kind;
    unsigned traits;
    const char *names; /* with spaces between them, like the next two; an earlier one wins */
    const char *variables;
    const char *choices; /* of a flag, further words for true */
} pn_known_option;

/* Ends with one that has no names. */
extern const pn_known_option pn_known_options[];

typedef struct pn_option_list {
    const pennon_option *items;
    size_t count;
} pn_option_list;

/* Refuses a NULL anywhere. */
PN_STATUS pn_options_copy(pn_arena *arena, pn_option_list given, pn_option_list *out,
                          pennon_error *error);

/* The "base_2." or "bucket.NAME." that a key starts with, or nothing. */
pn_bytes pn_option_scope(const char *key);

/* Both pass over the key's scope. NULL, or PN_SET_NOTHING, if the cloud has no such option. Of two
 * spellings of an option, that with the lower *rank wins; `rank` may be NULL. */
const pn_known_option *pn_option_find(pn_cloud cloud, const char *key, unsigned *rank);
pn_setting pn_option_setting(pn_cloud cloud, const char *key);

/* NULL if the environment has none. */
const char *pn_option_from_environment(const pn_known_option *option, pn_cloud cloud);

/* The message leaves the value out: it may be a secret under the wrong key. */
PN_STATUS pn_option_check(const pn_known_option *option, const char *value, pennon_error *error);

bool pn_value_is_flag(const char *text);
/* Of values that have been checked. */
bool pn_value_is_true(const char *text);
uint64_t pn_value_ms(const char *text);

/* Whether `text` is, in either case, a word of a list with spaces between them. */
bool pn_is_among(const char *text, const char *list);

/* `lower` without what `upper` replaces, followed by `upper`. Credentials replace all those of
 * their cloud and scope. */
PN_STATUS pn_options_layer(pn_arena *arena, pn_option_list lower, pn_option_list upper,
                           pn_option_list *out, pennon_error *error);

/* Whether one of `options` sets what `key` sets, in the same scope. */
bool pn_options_replace(pn_option_list options, const char *key);

/* Whether an option is a PN_ROUTE of that cloud, and the environment does not say the same. */
bool pn_option_diverts(pn_cloud cloud, pennon_option option);

#endif
