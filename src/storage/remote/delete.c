/* S3 deletes up to a thousand objects in one request. Elsewhere each takes its own, side by side.
 */
#include "storage/remote/delete.h"

#include "runtime/parallel.h"
#include "storage/location.h"
#include "storage/remote/list.h"

enum { MOST_AT_ONCE = 1000 };

typedef struct batch {
    pn_store *store;
    const char *const *locations;
    size_t count;
} batch;

static pennon_status delete_one(void *user, size_t item, pennon_error *error) {
    const batch *self = user;
    pn_storage_call call = pn_call_for(self->store, self->locations[item], PN_CALL_DELETE);
    pennon_status status = pn_call_send(&call, error);
    if (status == PENNON_STORAGE && call.reply.status == 404) status = PENNON_OK;
    pn_call_release(&call);
    return pn_error_at(self->locations[item], status, error);
}

/* Adds the object to the body, if the same request can delete it as `first`. */
static pennon_status add_object(const batch *self, size_t item, const pn_storage_call *first,
                                pn_text *body, bool *fits, pennon_error *error) {
    pn_storage_call call = pn_call_for(self->store, self->locations[item], PN_CALL_DELETE);
    pennon_status status = pn_call_resolve(&call, error);
    *fits = status == PENNON_OK && call.scope == first->scope &&
            strcmp(call.authority, first->authority) == 0;
    if (*fits) {
        pn_text_add(body, "<Object>");
        pn_xml_add(body, "Key", call.key);
        pn_text_add(body, "</Object>");
    }
    pn_call_release(&call);
    return status;
}

/* Sets *is_done unless they have to go one by one. That also happens after a refusal: some servers
 * lack this request, and a single one's failure names its object. */
static pennon_status delete_together(const batch *self, pn_storage_call *call, bool *is_done,
                                     pennon_error *error) {
    PN_TRY(pn_call_resolve(call, error));
    if (call->service->cloud != PN_S3 || pn_settings_flag(call->settings, PN_SET_NO_BULK_DELETE))
        return PENNON_OK;
    pn_text body = {0};
    pn_text_add(&body,
                "<Delete xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\"><Quiet>true</Quiet>");
    bool fits = true;
    pennon_status status = PENNON_OK;
    for (size_t i = 0; i < self->count && fits; i++)
        status = add_object(self, i, call, &body, &fits, error);
    pn_text_add(&body, "</Delete>");
    const char *text = pn_text_keep(&body, &call->arena);
    if (!fits) return status;
    if (!text) return pn_out_of_memory(error);
    call->request.body = pn_bytes_of(text);
    status = pn_call_send(call, error);
    *is_done = status == PENNON_OK && strstr((const char *)call->reply.body.data, "<DeleteResult");
    return call->reply.status ? PENNON_OK : status;
}

static pennon_status delete_batch(batch *self, pennon_error *error) {
    bool is_done = false;
    if (self->count > 1) {
        pn_storage_call call = pn_call_for(self->store, self->locations[0], PN_CALL_DELETE_MANY);
        pennon_status status = delete_together(self, &call, &is_done, error);
        pn_call_release(&call);
        PN_TRY(pn_error_at(self->locations[0], status, error));
    }
    if (is_done) return PENNON_OK;
    pn_pool *pool = pn_store_access(self->store)->context->waiting_pool;
    return pn_parallel_for(pool, self->count, delete_one, self, error);
}

pennon_status pn_remote_delete(pn_store *store, const char *const *locations, size_t count,
                               pennon_error *error) {
    for (size_t first = 0; first < count; first += MOST_AT_ONCE)
        PN_TRY(delete_batch(&(batch){store, locations + first, pn_min(count - first, MOST_AT_ONCE)},
                            error));
    return PENNON_OK;
}

typedef struct tree {
    const char *root;
    pn_arena arena;
    pn_buffer files, directories; /* locations */
} tree;

static pennon_status note_key(void *user, const char *path, const pn_listed_key *entry,
                              pennon_error *error) {
    tree *self = user;
    const char *location;
    if (path[0]) {
        PN_TRY(pn_location_join(&self->arena, self->root, pn_bytes_of(path), &location, error));
    } else if (!(location = pn_arena_format(&self->arena, "%s/", self->root))) {
        return pn_out_of_memory(error);
    }
    return pn_buffer_append(entry->is_directory ? &self->directories : &self->files, &location,
                            sizeof location, error);
}

/* Where directories are real, only an empty one can go; a listing has each before its contents. */
static pennon_status delete_listed(pn_store *store, tree *self, pennon_error *error) {
    PN_TRY(pn_remote_list_keys(store, self->root, note_key, self, error));
    PN_TRY(pn_remote_delete(store, (const char *const *)self->files.data,
                            self->files.size / sizeof(char *), error));
    batch directories = {store, (const char *const *)self->directories.data,
                         self->directories.size / sizeof(char *)};
    for (size_t i = directories.count; i > 0; i--) PN_TRY(delete_one(&directories, i - 1, error));
    if (pn_service_for(self->root)->cloud != PN_AZURE) return PENNON_OK;
    return pn_remote_delete(store, &self->root, 1, error);
}

pennon_status pn_remote_delete_tree(pn_store *store, const char *directory, pennon_error *error) {
    if (!pn_url_path(directory)[0]) return pn_invalid(error, "a whole bucket is never deleted");
    tree self = {.root = directory};
    pennon_status status = delete_listed(store, &self, error);
    pn_buffer_release(&self.files);
    pn_buffer_release(&self.directories);
    pn_arena_release(&self.arena);
    return status;
}
