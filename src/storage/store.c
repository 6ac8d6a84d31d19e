#include "storage/store.h"

#include "runtime/context.h"
#include "storage/backend.h"
#include "storage/cloud/access.h"
#include "storage/cloud/crypto.h"
#include "storage/location.h"
#include "storage/remote/call.h"

struct pn_store {
    pn_refs refs;
    pn_arena arena;
    pn_access access;
};

pennon_status pn_store_create(pennon_context *context, const pennon_option *options,
                              size_t option_count, pn_store **out, pennon_error *error) {
    *out = NULL;
    pn_store *store = pn_calloc(1, sizeof *store);
    if (!store) return pn_out_of_memory(error);
    store->refs = 1;
    pennon_status status = pn_options_copy(&store->arena, (pn_option_list){options, option_count},
                                           &store->access.given, error);
    if (status == PENNON_OK) status = pn_context_acquire(context, &store->access.context, error);
    if (status == PENNON_OK) {
        *out = store;
    } else {
        pn_store_close(store);
    }
    return status;
}

pn_store *pn_store_retain(pn_store *store) {
    pn_refs_add(&store->refs);
    return store;
}

void pn_store_close(pn_store *store) {
    if (!store || !pn_refs_drop(&store->refs)) return;
    pn_access_release(&store->access);
    pn_arena_release(&store->arena);
    pn_free(store);
}

pennon_status pn_store_vend(pn_store *store, const pennon_option *options, size_t count,
                            pn_vendor vendor, pennon_error *error) {
    store->access.vendor = vendor;
    return pn_options_copy(&store->arena, (pn_option_list){options, count}, &store->access.vended,
                           error);
}

pennon_status pn_store_name_base(pn_store *store, uint32_t id, const char *location,
                                 pennon_error *error) {
    return pn_access_name_base(&store->access, id, location, error);
}

pn_access *pn_store_access(pn_store *store) { return &store->access; }

const pennon_option *pn_store_options(const pn_store *store, size_t *count) {
    *count = store->access.given.count;
    return store->access.given.items;
}

static pennon_status backend_for(const char *location, const pn_backend **out,
                                 pennon_error *error) {
    pn_bytes scheme = pn_location_scheme(location);
    if (scheme.size) PN_TRY(pn_service_check(location, error));
    *out = scheme.size ? &pn_remote_backend : &pn_local_backend;
    return PENNON_OK;
}

pennon_status pn_error_at(const char *location, pennon_status status, pennon_error *error) {
    if (!error) return status;
    return pn_error_add_context(error, status, "%s", pn_location_name(location).text);
}

pennon_status pn_store_check(pn_store *store, const char *location, pennon_error *error) {
    const pn_backend *backend = NULL;
    pennon_status status = backend_for(location, &backend, error);
    if (status == PENNON_OK && backend->is_remote && strpbrk(location, "?#"))
        status = pn_invalid(error, "a table's URI may not have a query; give credentials as "
                                   "storage options, and write '?' as %%3F and '#' as %%23");
    if (status != PENNON_OK) return pn_error_at(location, status, error);
    store->access.home = pn_arena_strdup(&store->arena, location);
    return store->access.home ? PENNON_OK : pn_out_of_memory(error);
}

pennon_status pn_store_open(pn_store *store, const char *location, uint64_t size,
                            pn_traffic *traffic, pn_object **out, pennon_error *error) {
    *out = NULL;
    const pn_backend *backend = NULL;
    pennon_status status = backend_for(location, &backend, error);
    if (status == PENNON_OK && size > INT64_MAX)
        status = pn_corrupt(error, "no file has %" PRIu64 " bytes", size);
    if (status == PENNON_OK) status = backend->open(store, location, size, traffic, out, error);
    if (status != PENNON_OK) return pn_error_at(location, status, error);
    (*out)->backend = backend;
    (*out)->traffic = traffic;
    (*out)->location = backend->is_remote ? pn_strdup(location) : NULL;
    if ((*out)->location || !backend->is_remote) return PENNON_OK;
    pn_object_close(*out);
    *out = NULL;
    return pn_out_of_memory(error);
}

bool pn_location_is_remote(const char *location) { return location[0] != '/'; }

pennon_status pn_store_read_all(pn_store *store, const char *location, pn_traffic *traffic,
                                pn_buffer *into, pennon_error *error) {
    const pn_backend *backend = NULL;
    if (backend_for(location, &backend, NULL) == PENNON_OK && backend->read_all)
        return pn_error_at(location, backend->read_all(store, location, traffic, into, error),
                           error);
    pn_object *object = NULL;
    PN_TRY(pn_store_open(store, location, 0, traffic, &object, error));
    pennon_status status =
        object->size > PN_LARGEST_WHOLE_FILE
            ? pn_unsupported(error, PENNON_REASON_LIMIT, "it is larger than 1 GiB")
            : pn_object_read(object, 0, object->size, into, error);
    pn_object_close(object);
    return pn_error_at(location, status, error);
}

/* Leaves *out without a cache if there is none to use. */
static pennon_status find_on_disk(pn_store *store, const char *location, uint64_t size,
                                  uint64_t generation, pn_disk_entry *out, pennon_error *error) {
    *out = (pn_disk_entry){0};
    pn_disk_cache *cache = store->access.context->disk_cache;
    if (!cache || !pn_location_is_remote(location) || !pn_service_for(location)) return PENNON_OK;
    pn_text identity = {0};
    pn_digest digest;
    pn_text_format(&identity, "%" PRIx64 " %" PRIx64 " %s", generation, size, location);
    pennon_status status = pn_remote_name_server(store, location, &identity, error);
    if (status == PENNON_OK)
        status = identity.failed
                     ? pn_out_of_memory(error)
                     : pn_digest_of(PN_SHA256, pn_bytes_of(identity.data), &digest, error);
    pn_text_release(&identity);
    PN_TRY(status);
    out->cache = cache;
    memcpy(out->name, digest.bytes, sizeof out->name);
    return PENNON_OK;
}

pennon_status pn_store_open_immutable(pn_store *store, const char *location, uint64_t size,
                                      uint64_t generation, pn_traffic *traffic, pn_object **out,
                                      pennon_error *error) {
    *out = NULL;
    pn_disk_entry entry;
    PN_TRY(pn_error_at(location, find_on_disk(store, location, size, generation, &entry, error),
                       error));
    if (size == 0) size = pn_disk_entry_size(&entry);
    PN_TRY(pn_store_open(store, location, size, traffic, out, error));
    if (size == 0) pn_disk_entry_note_size(&entry, (*out)->size);
    (*out)->on_disk = entry;
    return PENNON_OK;
}

pennon_status pn_store_read_immutable(pn_store *store, const char *location, uint64_t generation,
                                      pn_traffic *traffic, pn_buffer *into, pennon_error *error) {
    pn_disk_entry entry;
    PN_TRY(
        pn_error_at(location, find_on_disk(store, location, 0, generation, &entry, error), error));
    const size_t size = pn_min(pn_disk_entry_size(&entry), PN_LARGEST_WHOLE_FILE);
    if (size) PN_TRY(pn_buffer_reset(into, size, error));
    const bool is_cached = size && pn_disk_entry_read(&entry, 0, size, into->data) == size;
    pn_disk_entry_release(&entry);
    if (is_cached) return PENNON_OK;
    if (pn_traffic_expects_hits(traffic) && pn_location_is_remote(location)) return pn_miss(error);
    PN_TRY(pn_store_read_all(store, location, traffic, into, error));
    pn_disk_entry_write(&entry, 0, pn_buffer_bytes(into));
    pn_disk_entry_note_size(&entry, into->size);
    return PENNON_OK;
}

pennon_status pn_store_list(pn_store *store, const char *directory, pn_visit_fn visit, void *user,
                            pennon_error *error) {
    return pn_store_list_start(store, directory, visit, user, NULL, error);
}

pennon_status pn_store_list_start(pn_store *store, const char *directory, pn_visit_fn visit,
                                  void *user, const bool *has_enough, pennon_error *error) {
    const pn_backend *backend = NULL;
    pennon_status status = backend_for(directory, &backend, error);
    if (status == PENNON_OK)
        status = backend->list(store, directory, visit, user, has_enough, error);
    return pn_error_at(directory, status, error);
}

pennon_status pn_store_changed(pn_store *store, const char *location, int64_t *out_ns,
                               pennon_error *error) {
    const pn_backend *backend = NULL;
    pennon_status status = backend_for(location, &backend, error);
    if (status == PENNON_OK) status = backend->changed(store, location, out_ns, error);
    return pn_error_at(location, status, error);
}
