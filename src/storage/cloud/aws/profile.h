/* The files that AWS's tools share: ~/.aws/config and ~/.aws/credentials. */
#ifndef PN_STORAGE_CLOUD_AWS_PROFILE_H
#define PN_STORAGE_CLOUD_AWS_PROFILE_H

#include "storage/cloud/aws/aws.h"

/* A section of those files, such as [profile work] or [sso-session home]. */
typedef struct pn_section {
    const struct pn_profile_entry *entries; /* of all sections */
    const char *kind, *name;
} pn_section;

/* The profile that the settings name, or the default one. A file that cannot be read is empty. */
PN_STATUS pn_profile_read(const pn_settings *settings, pn_arena *arena, pn_section *out,
                          pennon_error *error);

static inline pn_section pn_section_beside(pn_section section, const char *kind, const char *name) {
    return (pn_section){section.entries, kind, name};
}

bool pn_section_exists(pn_section section);
/* NULL if it is absent or empty. */
const char *pn_section_get(pn_section section, const char *key);

/* For pn_service.complete: the profile's region and endpoints, where nothing else gives them. */
PN_STATUS pn_profile_complete(pn_settings *settings, pennon_error *error);

/* sso.c: the key of a profile that uses single sign-on. */
PN_STATUS pn_profile_sign_on(pn_fetch *fetch, pn_section profile);

#endif
