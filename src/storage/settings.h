/* The options in force for one location, understood. From the weakest, they come from:
 *
 *   an AWS profile, the environment,
 *   a catalog's server, if it vends no credentials,
 *   the user's options, those for the bucket,
 *   a catalog's server, with its credentials,
 *   the user's options for the base path, the server's for it.
 *
 * An empty value takes away what a weaker source has set. */
#ifndef PN_STORAGE_SETTINGS_H
#define PN_STORAGE_SETTINGS_H

#include "storage/http/http.h"
#include "storage/options.h"

typedef enum pn_origin {
    PN_UNSET,
    PN_FROM_MACHINE,
    PN_FROM_OPTIONS,
    PN_FROM_SCOPE /* options for one bucket or base path */
} pn_origin;

/* Shared, and constant once it is made. Credentials that a service hands out take this form too. */
typedef struct pn_settings {
    pn_refs refs;
    pn_arena arena;
    const char *values[PN_SETTING_COUNT]; /* NULL if not set; never empty */
    uint8_t origins[PN_SETTING_COUNT];    /* a pn_origin each */
    pn_option_list headers;               /* in lower case */
    pn_http_policy policy;
    bool may_use_ambient; /* credentials from this machine's environment, files and roles */
    bool is_vended;       /* the credentials are a catalog's */
    const char *identity; /* equal for settings that would fetch the same credentials */
    int64_t expires_ms;   /* 0: never */
    int64_t renew_ms;
} pn_settings;

typedef struct pn_setting_sources {
    pn_cloud cloud;
    pn_option_list given;      /* an unknown key is PENNON_REASON_OPTION */
    pn_option_list vended;     /* only those with the trait PN_VENDED count */
    const char *base, *bucket; /* the scopes that apply, as keys spell them; may be NULL */
} pn_setting_sources;

/* With PN_WEB, the result is little more than a policy for pn_http_send(). */
PN_STATUS pn_settings_read(const pn_setting_sources *sources, pn_settings **out,
                           pennon_error *error);

/* Empty ones. NULL if memory ran out. */
pn_settings *pn_settings_create(void);
void pn_settings_release(pn_settings *settings);

bool pn_settings_flag(const pn_settings *settings, pn_setting setting);
/* Whether it is set to one of `words`, as pn_is_among() says. */
bool pn_settings_say(const pn_settings *settings, pn_setting setting, const char *words);

/* While they are being made. Copies the value, unless that is NULL or empty. */
PN_STATUS pn_settings_keep(pn_settings *settings, pn_setting setting, const char *value,
                           pennon_error *error);

/* Sets the expiry, and a time for renewal `margin_ms` before it, or halfway if that is later. */
void pn_settings_expire(pn_settings *settings, int64_t expires_ms, int64_t margin_ms);

#endif
