#include "storage/backend.h"
#include "storage/cloud/aws/aws.h"

static const pn_write_backend *backend_of(const char *location) {
    return pn_location_is_remote(location) ? &pn_remote_write_backend : &pn_local_write_backend;
}

pennon_status pn_store_check_writable(pn_store *store, const char *location, pennon_error *error) {
    const pn_write_backend *backend = backend_of(location);
    return backend->check ? pn_error_at(location, backend->check(store, location, error), error)
                          : PENNON_OK;
}

pennon_status pn_store_lists_in_order(pn_store *store, const char *location, bool *out,
                                      pennon_error *error) {
    *out = false;
    PN_TRY(pn_store_check_writable(store, location, error));
    if (!pn_location_is_remote(location)) return PENNON_OK;
    pn_storage_call call = pn_call_for(store, location, PN_CALL_LIST);
    pennon_status status = pn_call_resolve(&call, error);
    *out = status == PENNON_OK && !pn_call_is_for_s3_express(&call);
    pn_call_release(&call);
    return status;
}

pennon_status pn_upload_begin(pn_store *store, const char *location, pn_upload **out,
                              pennon_error *error) {
    *out = NULL;
    PN_TRY(pn_store_check_writable(store, location, error));
    const pn_write_backend *backend = backend_of(location);
    char *copy = pn_strdup(location);
    pn_upload *upload = NULL;
    pennon_status status =
        copy ? backend->begin(store, copy, &upload, error) : pn_out_of_memory(error);
    if (status == PENNON_OK) {
        *upload = (pn_upload){.backend = backend, .location = copy};
        *out = upload;
        return PENNON_OK;
    }
    if (upload) backend->close(upload);
    pn_free(copy);
    return pn_error_at(location, status, error);
}

pennon_status pn_upload_append(pn_upload *upload, pn_bytes bytes, pennon_error *error) {
    if (bytes.size == 0) return PENNON_OK;
    upload->size += bytes.size;
    return pn_error_at(upload->location, upload->backend->append(upload, bytes, error), error);
}

uint64_t pn_upload_size(const pn_upload *upload) { return upload->size; }

pennon_status pn_upload_seal(pn_upload *upload, pennon_error *error) {
    if (!upload->backend->seal) return pn_upload_finish(upload, error);
    return pn_error_at(upload->location, upload->backend->seal(upload, error), error);
}

pennon_status pn_upload_finish(pn_upload *upload, pennon_error *error) {
    if (upload->is_finished) return PENNON_OK;
    PN_TRY(pn_error_at(upload->location, upload->backend->finish(upload, error), error));
    upload->is_finished = true;
    return PENNON_OK;
}

void pn_upload_close(pn_upload *upload) {
    if (!upload) return;
    char *location = upload->location;
    upload->backend->close(upload);
    pn_free(location);
}

pennon_status pn_store_put_if_absent(pn_store *store, const char *location, pn_bytes content,
                                     pn_outcome *outcome, pennon_error *error) {
    *outcome = PN_NOT_CREATED;
    PN_TRY(pn_store_check_writable(store, location, error));
    pennon_status status =
        backend_of(location)->put_if_absent(store, location, content, outcome, error);
    if (*outcome == PN_UNKNOWN) pn_error_prefix(error, "it is unknown whether it was written");
    return pn_error_at(location, status, error);
}

pennon_status pn_store_put(pn_store *store, const char *location, pn_bytes content,
                           pennon_error *error) {
    PN_TRY(pn_store_check_writable(store, location, error));
    return pn_error_at(location, backend_of(location)->put(store, location, content, error), error);
}

pennon_status pn_store_put_unsynced(pn_store *store, const char *location, pn_bytes content,
                                    pennon_error *error) {
    const pn_write_backend *backend = backend_of(location);
    if (!backend->put_unsynced) return pn_store_put(store, location, content, error);
    PN_TRY(pn_store_check_writable(store, location, error));
    return pn_error_at(location, backend->put_unsynced(store, location, content, error), error);
}

pennon_status pn_store_delete(pn_store *store, const char *const *locations, size_t count,
                              pennon_error *error) {
    for (size_t first = 0, end = 0; first < count; first = end) {
        const pn_write_backend *backend = backend_of(locations[first]);
        for (; end < count && backend_of(locations[end]) == backend; end++)
            PN_TRY(pn_store_check_writable(store, locations[end], error));
        PN_TRY(backend->delete_files(store, locations + first, end - first, error));
    }
    return PENNON_OK;
}

pennon_status pn_store_delete_tree(pn_store *store, const char *directory, pennon_error *error) {
    PN_TRY(pn_store_check_writable(store, directory, error));
    return pn_error_at(directory, backend_of(directory)->delete_tree(store, directory, error),
                       error);
}

pennon_status pn_store_walk(pn_store *store, const char *directory, pn_file_fn visit, void *user,
                            pennon_error *error) {
    PN_TRY(pn_store_check_writable(store, directory, error));
    return pn_error_at(directory, backend_of(directory)->walk(store, directory, visit, user, error),
                       error);
}
