/* Objects behind HTTP. Each range is one request; an open object is only a name and a size. */
#include "storage/backend.h"
#include "storage/location.h"
#include "storage/service.h"

enum {
    /* A short first page answers sooner, and is all that finding the latest version needs. */
    FIRST_PAGE_SIZE = 100,
    PAGE_SIZE = 1000,
    MOST_PAGES = 100000,
};

typedef struct remote_object {
    pn_object base;
    pn_store *store;
} remote_object;

static pn_storage_call call_for(pn_store *store, const char *location) {
    return (pn_storage_call){.service = pn_service_for(location),
                             .access = pn_store_access(store),
                             .location = location};
}

static void forget_credentials(pn_storage_call *call) {
    pn_settings_release(call->settings);
    pn_settings_release(call->fetched);
    call->settings = call->fetched = NULL;
}

/* store.c counts a request for each read; `counted` says whether it has. */
static void end_call(pn_storage_call *call, pn_traffic *traffic, bool counted) {
    if (traffic && call->reply.attempts > counted)
        __atomic_fetch_add(&traffic->requests, call->reply.attempts - counted, __ATOMIC_RELAXED);
    forget_credentials(call);
    pn_http_reply_release(&call->reply);
    pn_arena_release(&call->arena);
}

static pennon_status split_location(pn_storage_call *call, pennon_error *error) {
    const char *start = strstr(call->location, "://") + 3, *path = pn_url_path(call->location);
    call->authority = pn_arena_copy(&call->arena, start, (size_t)(path - start));
    path += path[0] == '/';
    int size = (int)pn_min(strcspn(path, "?#"), INT32_MAX);
    char *key =
        pn_arena_format(&call->arena, "%.*s%s", size, path, call->page_size && size ? "/" : "");
    if (!call->authority || !key) return pn_out_of_memory(error);
    pn_percent_decode(key);
    call->key = key;
    /* Some servers resolve "..", which would leave the bucket. */
    if (key[0] && !pn_path_stays_below(pn_bytes_of(key)))
        return pn_invalid(error, "a remote path may not hold '..' or start with two slashes");
    return PENNON_OK;
}

/* Of a refusal only the code is shown, since the prose beside it can quote the request. */
static const char *code_of(pn_storage_call *call) {
    const pn_xml *root = NULL;
    if (pn_xml_parse((const char *)call->reply.body.data, &call->arena, &root, NULL) != PENNON_OK)
        return "";
    const char *code = pn_xml_text(root, "Code");
    return pn_is_error_code(code) ? code : "";
}

/* Credentials can end before their time, or our clock can be wrong. */
static bool revoke_credentials(pn_storage_call *call) {
    int status = call->reply.status;
    if (status != 401 && status != 403 && !(status == 400 && strstr(code_of(call), "Token")))
        return false;
    pn_cloud cloud = call->service->cloud;
    if (call->fetched) {
        pn_lease_revoke(&call->access->credentials[cloud], call->fetched);
    } else if (call->access->vendor.fetch && cloud != PN_WEB) {
        pn_lease_revoke(&call->access->settings[cloud], call->settings);
    } else {
        return false;
    }
    return true;
}

static pennon_status explain_refusal(pn_storage_call *call, pennon_error *error) {
    const char *code = code_of(call);
    int status = call->reply.status;
    if (strcmp(code, "NoSuchBucket") == 0 || strcmp(code, "ContainerNotFound") == 0)
        return pn_not_found(error, "there is no such %s", code[0] == 'N' ? "bucket" : "container");
    if (status == 404) return pn_not_found(error, "no such file");
    if (status == 403 && call->page_size && call->service->cloud == PN_WEB)
        return pn_fail(error, PENNON_STORAGE,
                       "the server does not list this directory; name a version or a tag");
    pn_bytes host = pn_url_host(call->request.url);
    return pn_fail(error, PENNON_STORAGE, "%s%.*s answered with status %d%s%s",
                   status == 401 || status == 403 ? "access is denied: " : "",
                   (int)pn_min(host.size, 200), (const char *)host.data, status,
                   code[0] ? ", " : "", code);
}

/* A range that starts after the end of the file is no failure here: nothing of it is filled. */
static pennon_status send_call(pn_storage_call *call, pennon_error *error) {
    PN_TRY(split_location(call, error));
    const pn_service *service = call->service;
    for (bool has_learned = false, has_renewed = false;;) {
        forget_credentials(call);
        PN_TRY(pn_access_settings(call->access, service->cloud, &call->settings, error));
        call->request.policy = &call->settings->policy;
        call->request.headers = call->headers;
        call->request.header_count = 0;
        PN_TRY(service->prepare(call, error));
        PN_TRY(pn_http_send(&call->request, &call->reply, error));
        if (pn_http_succeeded(&call->reply) ||
            (call->reply.status == 416 && call->request.range.size))
            return PENNON_OK;
        if (!has_learned && service->learn && service->learn(call)) {
            has_learned = true;
        } else if (!has_renewed && revoke_credentials(call)) {
            has_renewed = true;
        } else {
            return explain_refusal(call, error);
        }
    }
}

/* By its first byte, since a HEAD's refusal has no reason in it, and a signed URL is for GET alone.
 */
static pennon_status measure(pn_store *store, const char *location, pn_traffic *traffic,
                             uint64_t *size, pennon_error *error) {
    uint8_t first = 0;
    pn_storage_call call = call_for(store, location);
    call.request.range = (pn_http_range){0, 1, &first};
    pennon_status status = send_call(&call, error);
    *size = call.reply.status == 416 ? 0 : call.reply.total_size;
    if (status == PENNON_OK && *size > INT64_MAX)
        status = pn_fail(error, PENNON_STORAGE, "the server does not tell the file's size");
    end_call(&call, traffic, false);
    return status;
}

static pennon_status open_object(pn_store *store, const char *location, uint64_t size,
                                 pn_traffic *traffic, pn_object **out, pennon_error *error) {
    if (size == 0) PN_TRY(measure(store, location, traffic, &size, error));
    remote_object *object = pn_malloc(sizeof *object);
    if (!object) return pn_out_of_memory(error);
    *object = (remote_object){.base.size = size, .store = store};
    *out = &object->base;
    return PENNON_OK;
}

static void close_object(pn_object *object) { pn_free(object); }

static pennon_status read_range(pn_object *object, pn_read read, pennon_error *error) {
    pn_storage_call call = call_for(((remote_object *)object)->store, object->location);
    call.request.range = (pn_http_range){read.offset, read.size, read.into};
    pennon_status status = send_call(&call, error);
    if (status == PENNON_OK && call.reply.range_filled < read.size)
        status = pn_corrupt(error, "the file is cut short; it should have %" PRIu64 " bytes",
                            object->size);
    end_call(&call, object->traffic, true);
    return status;
}

static pennon_status read_ranges(pn_object *object, const pn_read *reads, size_t count,
                                 pennon_error *error) {
    for (size_t i = 0; i < count; i++) {
        if (reads[i].size) PN_TRY(read_range(object, reads[i], error));
    }
    return PENNON_OK;
}

static pennon_status read_all(pn_store *store, const char *location, pn_traffic *traffic,
                              pn_buffer *into, pennon_error *error) {
    pn_storage_call call = call_for(store, location);
    call.request.reply_limit = PN_LARGEST_WHOLE_FILE;
    call.reply.body = *into;
    pennon_status status = send_call(&call, error);
    *into = call.reply.body;
    call.reply.body = (pn_buffer){0};
    if (status == PENNON_OK) pn_traffic_add(traffic, into->size);
    end_call(&call, traffic, status == PENNON_OK && into->size);
    return status;
}

typedef struct listing {
    pn_storage_call *call;
    pn_visit_fn visit;
    void *user;
} listing;

static pennon_status visit_key(void *user, const char *key, pennon_error *error) {
    const listing *l = user;
    size_t prefix_size = strlen(l->call->key);
    if (strncmp(key, l->call->key, prefix_size) != 0) return PENNON_OK;
    const char *rest = key + prefix_size;
    size_t size = strcspn(rest, "/");
    if (rest[size] && rest[size + 1]) return PENNON_OK;
    const char *name = pn_arena_copy(&l->call->arena, rest, size);
    if (!name) return pn_out_of_memory(error);
    if (size == 0 || strcmp(name, ".") == 0 || strcmp(name, "..") == 0) return PENNON_OK;
    return l->visit(l->user, name, error);
}

/* Replaces *token by the next page's, or by NULL. */
static pennon_status list_page(listing *l, char **token, pennon_error *error) {
    pn_storage_call *call = l->call;
    pn_listing_page page = {visit_key, l, NULL};
    call->page_token = *token;
    pennon_status status = send_call(call, error);
    if (status == PENNON_NOT_FOUND && call->service->cloud == PN_WEB) return PENNON_OK;
    PN_TRY(status);
    PN_TRY(call->service->read_page(call, &page, error));
    if (*token && page.next_token && strcmp(*token, page.next_token) == 0)
        return pn_fail(error, PENNON_STORAGE, "the listing repeats a page");
    pn_free(*token);
    *token = page.next_token ? pn_strdup(page.next_token) : NULL;
    return *token || !page.next_token ? PENNON_OK : pn_out_of_memory(error);
}

static pennon_status list(pn_store *store, const char *directory, pn_visit_fn visit, void *user,
                          const bool *has_enough, pennon_error *error) {
    char *token = NULL;
    pennon_status status = PENNON_OK;
    for (size_t page = 0; status == PENNON_OK && (page == 0 || token); page++) {
        if (page && has_enough && *has_enough) break;
        pn_storage_call call = call_for(store, directory);
        call.page_size = page == 0 && has_enough ? FIRST_PAGE_SIZE : PAGE_SIZE;
        status = page < MOST_PAGES
                     ? list_page(&(listing){&call, visit, user}, &token, error)
                     : pn_fail(error, PENNON_STORAGE, "the listing has over %d pages", MOST_PAGES);
        end_call(&call, NULL, false);
    }
    pn_free(token);
    return status;
}

static pennon_status note_entry(void *exists, const char *name, pennon_error *error) {
    (void)name, (void)error;
    *(bool *)exists = true;
    return PENNON_OK;
}

static pennon_status changed(pn_store *store, const char *location, int64_t *out_ns,
                             pennon_error *error) {
    *out_ns = 0;
    uint64_t size = 0;
    bool has_key = pn_url_path(location)[0], exists = false;
    pennon_status status =
        has_key ? measure(store, location, NULL, &size, error) : PENNON_NOT_FOUND;
    if (status != PENNON_NOT_FOUND) return status;
    PN_TRY(list(store, location, note_entry, &exists, &exists, error));
    return exists ? PENNON_OK : pn_not_found(error, "no such file");
}

const pn_backend pn_remote_backend = {
    .gap = PN_REMOTE_GAP,
    .is_remote = true,
    .open = open_object,
    .close = close_object,
    .read_ranges = read_ranges,
    .read_all = read_all,
    .list = list,
    .changed = changed,
};
