#include "catalog/vending.h"

#include "storage/service.h"

static bool is_credential(pn_cloud cloud, pennon_option option) {
    return pn_option_setting(cloud, option.key) >= PN_SET_KEY_ID && option.value[0];
}

static bool has_credentials(pn_cloud cloud, pn_option_list options) {
    for (size_t i = 0; i < options.count; i++) {
        if (is_credential(cloud, options.items[i])) return true;
    }
    return false;
}

pennon_status pn_options_layer(pn_arena *arena, pn_option_list lower, pn_option_list upper,
                               pn_option_list *out, pennon_error *error) {
    pennon_option *items = PN_NEW(arena, pennon_option, lower.count + upper.count);
    if (!items) return pn_out_of_memory(error);
    size_t count = 0;
    for (size_t i = 0; i < lower.count; i++) {
        bool is_hidden = false;
        for (pn_cloud cloud = PN_S3; cloud < PN_CLOUD_COUNT; cloud++)
            is_hidden |= is_credential(cloud, lower.items[i]) && has_credentials(cloud, upper);
        if (!is_hidden) items[count++] = lower.items[i];
    }
    pn_copy(items + count, upper.items, upper.count * sizeof *items);
    *out = (pn_option_list){items, count + upper.count};
    return PENNON_OK;
}

static bool may_be_vended(pn_cloud cloud, pn_setting setting) {
    switch (setting) {
    case PN_SET_KEY: return cloud != PN_GCS; /* Google's is a document that can name local files */
    case PN_SET_KEY_ID:
    case PN_SET_TOKEN:
    case PN_SET_SAS:
    case PN_SET_ANONYMOUS:
    case PN_SET_EXPIRES_AT:
    case PN_SET_REFRESH_OFFSET:
    case PN_SET_ENDPOINT:
    case PN_SET_ACCOUNT:
    case PN_SET_REGION:
    case PN_SET_VIRTUAL_HOST:
    case PN_SET_S3_EXPRESS:
    case PN_SET_ALLOW_HTTP: return true;
    default: return false;
    }
}

pennon_status pn_vended_accept(pn_arena *arena, const char *location, pn_option_list offered,
                               pn_vended *out, pennon_error *error) {
    static const char *const PREFIXES[PN_CLOUD_COUNT] = {
        [PN_S3] = "aws_", [PN_GCS] = "google_", [PN_AZURE] = "azure_"};
    *out = (pn_vended){0};
    const pn_service *service = pn_service_for(location);
    if (!service || service->cloud == PN_WEB) return PENNON_OK;
    pn_cloud cloud = service->cloud;
    pennon_option *items = PN_NEW(arena, pennon_option, offered.count);
    out->guard = (pennon_option){
        pn_arena_format(arena, "%suse_ambient_credentials", PREFIXES[cloud]), "false"};
    if (!items || !out->guard.key) return pn_out_of_memory(error);
    out->options.items = items;
    for (size_t i = 0; i < offered.count; i++) {
        pennon_option option = offered.items[i];
        pn_setting setting = pn_option_setting(cloud, option.key);
        if (!may_be_vended(cloud, setting)) continue;
        /* A bare name such as "endpoint" would count for a base path in another cloud too. */
        const char *prefixed = pn_arena_format(arena, "%s%s", PREFIXES[cloud], option.key);
        if (!prefixed) return pn_out_of_memory(error);
        if (pn_option_setting(cloud, prefixed) == setting) option.key = prefixed;
        items[out->options.count++] = option;
    }
    out->has_credentials = has_credentials(cloud, out->options);
    return PENNON_OK;
}

pennon_status pn_vended_as_defaults(pn_arena *arena, pn_option_list vended, pn_option_list users,
                                    pn_option_list *out, pennon_error *error) {
    pennon_option *items =
        PN_NEW(arena, pennon_option, vended.count + users.count + PN_MOST_GUARDS);
    if (!items) return pn_out_of_memory(error);
    pn_copy(items, vended.items, vended.count * sizeof *items);
    size_t guards = pn_options_guard(items, vended.count, users.items, users.count) - vended.count;
    pennon_option *rest = items + vended.count;
    memmove(rest + users.count, rest, guards * sizeof *items); /* the last word is theirs */
    pn_copy(rest, users.items, users.count * sizeof *items);
    *out = (pn_option_list){items, vended.count + users.count + guards};
    return PENNON_OK;
}
