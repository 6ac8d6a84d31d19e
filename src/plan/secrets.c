#include "plan/secrets.h"

#include "catalog/catalog.h"
#include "storage/location.h"

bool pn_catalog_option_is_public(pennon_option option) {
    const char *key = pn_without_prefix(option.key, PN_STORAGE_PREFIX);
    return pn_catalog_key_is_public(option.key) ||
           pn_option_is_public((pennon_option){key ? key : option.key, option.value});
}

bool pn_option_is_public(pennon_option option) {
    if (strpbrk(option.value, "@?")) return false; /* a URL with a password or a signature */
    bool is_known = false;
    for (pn_cloud cloud = PN_S3; cloud < PN_CLOUD_COUNT; cloud++) {
        const pn_known_option *known = pn_option_find(cloud, option.key, NULL);
        if (known && !(known->traits & PN_PUBLIC)) return false;
        is_known |= known != NULL;
    }
    return is_known;
}
