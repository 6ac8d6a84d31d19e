#include "storage/remote/list.h"

#include <stdlib.h>

#include "storage/cloud/aws/aws.h"
#include "storage/location.h"

enum {
    /* A short first page answers sooner, and is all that finding the latest version needs. */
    FIRST_PAGE_SIZE = 100,
    PAGE_SIZE = 1000,
    MOST_PAGES = 100000,
    LONGEST_NAME = 4096, /* in bytes, in any cloud */
};

typedef struct listing {
    pn_store *store;
    const char *directory;
    bool is_recursive;
    const bool *has_enough;
    pn_key_fn visit;
    void *user;

    pn_storage_call call;
    char *token; /* of the next page */
} listing;

static pennon_status visit_entry(void *user, const pn_listed_key *entry, pennon_error *error) {
    const listing *self = user;
    const char *path = pn_without_prefix(entry->key, self->call.key);
    return path ? self->visit(self->user, path, entry, error) : PENNON_OK;
}

static pennon_status list_page(listing *self, pennon_error *error) {
    pn_storage_call *call = &self->call;
    pn_listing_page page = {visit_entry, self, NULL};
    call->page_token = self->token;
    call->is_recursive = self->is_recursive;
    pennon_status status = pn_call_send(call, error);
    if (status == PENNON_NOT_FOUND && call->service->cloud == PN_WEB) return PENNON_OK;
    PN_TRY(status);
    if (pn_call_is_for_s3_express(call)) self->has_enough = NULL; /* it lists in no order */
    PN_TRY(call->service->read_page(call, &page, error));
    if (self->token && page.next_token && strcmp(self->token, page.next_token) == 0)
        return pn_fail(error, PENNON_STORAGE, "the listing repeats a page");
    pn_free(self->token);
    self->token = page.next_token ? pn_strdup(page.next_token) : NULL;
    return self->token || !page.next_token ? PENNON_OK : pn_out_of_memory(error);
}

static pennon_status list_pages(listing *self, pennon_error *error) {
    pennon_status status = PENNON_OK;
    for (size_t page = 0; status == PENNON_OK && (page == 0 || self->token); page++) {
        if (page && self->has_enough && *self->has_enough) break;
        self->call = pn_call_for(self->store, self->directory, PN_CALL_LIST);
        self->call.page_size = page == 0 && self->has_enough ? FIRST_PAGE_SIZE : PAGE_SIZE;
        status = page < MOST_PAGES
                     ? list_page(self, error)
                     : pn_fail(error, PENNON_STORAGE, "the listing has over %d pages", MOST_PAGES);
        pn_call_release(&self->call);
    }
    pn_free(self->token);
    return status;
}

pennon_status pn_remote_list_keys(pn_store *store, const char *directory, pn_key_fn visit,
                                  void *user, pennon_error *error) {
    listing self = {
        .store = store, .directory = directory, .is_recursive = true, .visit = visit, .user = user};
    return list_pages(&self, error);
}

typedef struct visitor {
    pn_visit_fn visit_name;
    pn_file_fn visit_file;
    void *user;
} visitor;

static pennon_status visit_name(void *user, const char *path, const pn_listed_key *entry,
                                pennon_error *error) {
    (void)entry;
    const visitor *to = user;
    size_t size = strcspn(path, "/");
    if (size == 0 || size > LONGEST_NAME || (path[size] && path[size + 1])) return PENNON_OK;
    char name[LONGEST_NAME + 1];
    memcpy(name, path, size);
    name[size] = '\0';
    return pn_is_among(name, ". ..") ? PENNON_OK : to->visit_name(to->user, name, error);
}

pennon_status pn_remote_list(pn_store *store, const char *directory, pn_visit_fn visit, void *user,
                             const bool *has_enough, pennon_error *error) {
    listing self = {.store = store,
                    .directory = directory,
                    .has_enough = has_enough,
                    .visit = visit_name,
                    .user = &(visitor){.visit_name = visit, .user = user}};
    return list_pages(&self, error);
}

/* A file without a time would seem old enough to be cleaned up. */
static pennon_status visit_file(void *user, const char *path, const pn_listed_key *entry,
                                pennon_error *error) {
    const visitor *to = user;
    if (entry->is_directory || !pn_path_stays_below(pn_bytes_of(path))) return PENNON_OK;
    int64_t modified_ms = 0;
    pn_file_info file = {.path = path};
    if (!entry->size || !pn_is_plain_name(entry->size, "") ||
        !pn_date_parse(entry->modified, &modified_ms) ||
        __builtin_mul_overflow(modified_ms, 1000000, &file.modified_ns))
        return pn_fail(error, PENNON_STORAGE, "the listing lacks a file's size or time");
    file.size = strtoull(entry->size, NULL, 10);
    return to->visit_file(to->user, &file, error);
}

pennon_status pn_remote_walk(pn_store *store, const char *directory, pn_file_fn visit, void *user,
                             pennon_error *error) {
    return pn_remote_list_keys(store, directory, visit_file,
                               &(visitor){.visit_file = visit, .user = user}, error);
}
