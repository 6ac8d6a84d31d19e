#include "storage/cloud/access.h"

#include <stdio.h>
#include <strings.h>

#include "storage/http/curl.h"
#include "storage/remote/call.h"

/* A base path that has options of its own. */
typedef struct pn_named_base {
    char scope[24];
    const char *location;
    struct pn_named_base *next;
} pn_named_base;

static bool has_scope(pn_option_list options, const char *scope) {
    for (size_t i = 0; i < options.count; i++) {
        if (strncasecmp(options.items[i].key, scope, strlen(scope)) == 0) return true;
    }
    return false;
}

static bool add_base(pn_access *access, pn_named_base base) {
    for (const pn_named_base *known = access->bases; known; known = known->next) {
        if (strcmp(known->scope, base.scope) == 0 && strcmp(known->location, base.location) == 0)
            return true;
    }
    pn_named_base *added = PN_NEW(&access->arena, pn_named_base, 1);
    base.location = pn_arena_strdup(&access->arena, base.location);
    if (!added || !base.location) return false;
    base.next = access->bases;
    *added = base;
    access->bases = added;
    return true;
}

pennon_status pn_access_name_base(pn_access *access, uint32_t id, const char *location,
                                  pennon_error *error) {
    pn_named_base base = {.location = location};
    (void)snprintf(base.scope, sizeof base.scope, "base_%" PRIu32 ".", id);
    if (!has_scope(access->given, base.scope) && !has_scope(access->vended, base.scope))
        return PENNON_OK;
    pn_network_lock();
    bool is_added = add_base(access, base);
    pn_network_unlock();
    return is_added ? PENNON_OK : pn_out_of_memory(error);
}

/* The size of `root` if the location lies in it, or else 0. */
static size_t depth_in(const char *root, const char *location) {
    const char *rest = root ? pn_without_prefix(location, root) : NULL;
    return rest && (rest[0] == '/' || !rest[0]) ? strlen(root) : 0;
}

/* The innermost of the table and its bases decides. */
static const char *base_of(const pn_access *access, const char *location) {
    const char *scope = NULL;
    size_t deepest = depth_in(access->home, location);
    for (const pn_named_base *base = access->bases; base; base = base->next) {
        size_t depth = depth_in(base->location, location);
        if (depth <= deepest) continue;
        deepest = depth;
        scope = base->scope;
    }
    return scope;
}

/* The first key in the scope of the location's bucket. */
static const char *bucket_key_of(const pn_access *access, const char *location) {
    const size_t start = strlen("bucket.");
    pn_bytes bucket = pn_url_host(location);
    for (size_t i = 0; i < access->given.count; i++) {
        const char *key = access->given.items[i].key;
        if (strncasecmp(key, "bucket.", start) == 0 &&
            pn_option_scope(key).size == start + bucket.size + 1 &&
            memcmp(key + start, bucket.data, bucket.size) == 0)
            return key;
    }
    return NULL;
}

static const pn_service *home_service(const pn_access *access) {
    return access->home ? pn_service_for(access->home) : NULL;
}

static bool is_same_bucket(const char *scope, const char *key) {
    return scope && key ? pn_bytes_equal(pn_bytes_of(scope), pn_option_scope(key)) : scope == key;
}

/* NULL if memory ran out. */
static pn_access_scope *find_scope(pn_access *access, const char *location) {
    pn_cloud cloud = pn_service_for(location)->cloud;
    const char *bucket_key = cloud == PN_S3 ? bucket_key_of(access, location) : NULL;
    pn_access_scope wanted = {
        .cloud = cloud, .base = base_of(access, location), .next = access->scopes};
    for (pn_access_scope *scope = access->scopes; scope; scope = scope->next) {
        if (scope->cloud == cloud && scope->base == wanted.base &&
            is_same_bucket(scope->bucket, bucket_key))
            return scope;
    }
    if (bucket_key)
        wanted.bucket = pn_arena_copy(&access->arena, bucket_key, pn_option_scope(bucket_key).size);
    pn_access_scope *scope = PN_NEW(&access->arena, pn_access_scope, 1);
    if (!scope || (bucket_key && !wanted.bucket)) return NULL;
    *scope = wanted;
    access->scopes = scope;
    return scope;
}

typedef struct renewal {
    pn_access *access;
    const pn_access_scope *scope;
    const pn_service *service;
} renewal;

/* Names such as "token" and "endpoint" mean something in each cloud. They are for the table's, as
 * headers are, and not for another that a base path names. */
static bool is_given_here(const renewal *r, const char *key) {
    const pn_service *home = home_service(r->access);
    if (!home || home == r->service) return true;
    const pn_known_option *option = pn_option_find(home->cloud, key, NULL);
    return !option || (option->cloud == PN_WEB && option->setting != PN_SET_HEADER);
}

static bool is_vended_here(const renewal *r, const char *key) {
    (void)key;
    return !r->access->home || home_service(r->access) == r->service;
}

/* Keeps the options with a scope, and those for which `applies` holds. */
static pennon_status keep_only(const renewal *r, bool (*applies)(const renewal *, const char *),
                               pn_arena *arena, pn_option_list *list, pennon_error *error) {
    pennon_option *kept = PN_NEW(arena, pennon_option, list->count);
    if (!kept) return pn_out_of_memory(error);
    size_t count = 0;
    for (size_t i = 0; i < list->count; i++) {
        const char *key = list->items[i].key;
        if (pn_option_scope(key).size || applies(r, key)) kept[count++] = list->items[i];
    }
    *list = (pn_option_list){kept, count};
    return PENNON_OK;
}

static pennon_status read_settings(const renewal *r, pn_option_list vended, pn_arena *arena,
                                   pn_settings **out, pennon_error *error) {
    const pn_access_scope *scope = r->scope;
    pn_setting_sources from = {scope->cloud, r->access->given, vended, scope->base, scope->bucket};
    if (scope->cloud == PN_WEB) from.vended.count = 0;
    PN_TRY(keep_only(r, is_given_here, arena, &from.given, error));
    PN_TRY(keep_only(r, is_vended_here, arena, &from.vended, error));
    PN_TRY(pn_settings_read(&from, out, error));
    return r->service->complete ? r->service->complete(*out, error) : PENNON_OK;
}

static pennon_status ask_vendor(const renewal *r, pn_arena *arena, pn_settings **out,
                                pennon_error *error) {
    const pn_vendor *vendor = &r->access->vendor;
    pn_option_list vended = {0};
    pennon_status status = vendor->fetch(vendor->user, arena, &vended.items, &vended.count, error);
    if (status == PENNON_OK) status = read_settings(r, vended, arena, out, error);
    if (status == PENNON_OK && !(*out)->is_vended)
        status = pn_fail(error, PENNON_STORAGE, "the catalog no longer vends any");
    return pn_error_add_context(error, status, "renewing the catalog's credentials");
}

static pennon_status make_settings(const renewal *r, pn_arena *arena, pn_settings **out,
                                   pennon_error *error) {
    if (r->scope->settings.current) return ask_vendor(r, arena, out, error);
    PN_TRY(read_settings(r, r->access->vended, arena, out, error));
    if (!(*out)->expires_ms || pn_now_ms() < (*out)->expires_ms) return PENNON_OK;
    pn_settings_release(*out);
    *out = NULL;
    return ask_vendor(r, arena, out, error);
}

/* Only a catalog's settings expire or are revoked. */
static pennon_status renew_settings(void *user, pn_settings **out, pennon_error *error) {
    pn_arena arena = {0};
    pn_settings *made = NULL;
    pennon_status status = make_settings(user, &arena, &made, error);
    pn_arena_release(&arena);
    if (status == PENNON_OK) {
        *out = made;
    } else {
        pn_settings_release(made);
    }
    return status;
}

pennon_status pn_access_settings(pn_access *access, const char *location, pn_access_scope **scope,
                                 pn_settings **out, pennon_error *error) {
    *out = NULL;
    pn_network_lock();
    *scope = find_scope(access, location);
    pn_network_unlock();
    if (!*scope) return pn_out_of_memory(error);
    return pn_lease_get(&(*scope)->settings, renew_settings,
                        &(renewal){access, *scope, pn_service_for(location)}, out, error);
}

void pn_access_release(pn_access *access) {
    for (pn_access_scope *scope = access->scopes; scope; scope = scope->next)
        pn_settings_release(scope->settings.current);
    pn_arena_release(&access->arena);
    if (access->vendor.release) access->vendor.release(access->vendor.user);
    pennon_context_close(access->context);
}
