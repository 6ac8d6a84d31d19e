#include "plan/secrets.h"

#include <strings.h>

#include "catalog/catalog.h"

static const char *without_vendor(const char *key) {
    static const char *const VENDORS[] = {"aws_", "azure_storage_", "azure_", "google_"};
    for (size_t i = 0; i < PN_COUNT(VENDORS); i++) {
        if (strncasecmp(key, VENDORS[i], strlen(VENDORS[i])) == 0) return key + strlen(VENDORS[i]);
    }
    return key;
}

bool pn_catalog_option_is_public(pennon_option option) {
    const char *key = pn_without_prefix(option.key, PN_STORAGE_PREFIX);
    return pn_catalog_key_is_public(option.key) ||
           pn_option_is_public((pennon_option){key ? key : option.key, option.value});
}

bool pn_option_is_public(pennon_option option) {
    static const char *const HARMLESS[] = {
        "account_name",   "allow_http",   "connect_timeout", "default_region",
        "endpoint",       "endpoint_url", "region",          "request_payer",
        "skip_signature", "timeout",      "use_emulator",    "virtual_hosted_style_request",
        "anonymous",      "base_url",     "request_timeout", "use_ambient_credentials",
    };
    if (strpbrk(option.value, "@?")) return false; /* a URL with a password or a signature */
    const char *key = without_vendor(option.key);
    for (size_t i = 0; i < PN_COUNT(HARMLESS); i++) {
        if (strcasecmp(key, HARMLESS[i]) == 0) return true;
    }
    return false;
}
