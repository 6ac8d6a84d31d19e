/* stress_writes
 *
 * Changes storage and catalogs as a table's writer would. It reads one request in JSON from each
 * line, carries it out in a context of its own, and answers with a line. tests/support/remote/
 * writer.py is the other end. A request has:
 *
 *   do               one of ACTIONS
 *   location         what it acts on; or `catalog` (kind, options) and `id`
 *   options          for storage
 *   from             the file that holds the content
 *   fault            [kind, calls to spare, whether it lasts]; see injection.h
 *   fatal            if 1, that call kills the process instead
 *   journal          a path for the journal of what is done to the file system
 *   cancel_at        a path; once it exists, the thread is interrupted
 *   edits            whether we ask the other end to make each change to a __manifest */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "catalog/directory_manifest.h"
#include "catalog/entry.h"
#include "injection.h"
#include "request.h"
#include "storage/location.h"
#include "table_change.h"

enum { MOST_ITEMS = 4096 };

typedef struct job {
    const json_t *request;
    const char *location;
    pn_bytes content;
    pennon_open_options open;
    pn_store *store;
    const pn_entry *entry;
    pn_outcome outcome;
    FILE *report; /* a line for each thing that was found */
} job;

static const char *text_in(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

static json_t *read_line(void) {
    static char line[1 << 20];
    return fgets(line, sizeof line, stdin) ? json_loads(line, 0, NULL) : NULL;
}

static void write_line(json_t *json) {
    json_dumpf(json, stdout, JSON_COMPACT);
    json_decref(json);
    puts("");
    fflush(stdout);
}

static size_t read_texts(const json_t *array, const char **out) {
    for (size_t i = 0; i < json_array_size(array); i++)
        out[i] = json_string_value(json_array_get(array, i));
    return json_array_size(array);
}

static size_t read_options(json_t *object, pennon_option *out) {
    size_t count = 0;
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        out[count++] = (pennon_option){json_object_iter_key(at),
                                       json_string_value(json_object_iter_value(at))};
    return count;
}

static pennon_status append_all(const job *self, pn_upload *upload, pennon_error *error) {
    size_t piece = number_of(self->request, "piece");
    for (size_t at = 0; at < self->content.size; at += piece) {
        pn_bytes bytes = {self->content.data + at, pn_min(piece, self->content.size - at)};
        PN_TRY(pn_upload_append(upload, bytes, error));
    }
    return number_of(self->request, "abort") ? PENNON_OK : pn_upload_finish(upload, error);
}

static pennon_status upload(job *self, pennon_error *error) {
    pn_upload *file;
    PN_TRY(pn_upload_begin(self->store, self->location, &file, error));
    pennon_status status = append_all(self, file, error);
    pn_upload_close(file);
    return status;
}

static pennon_status put(job *self, pennon_error *error) {
    return pn_store_put(self->store, self->location, self->content, error);
}

static pennon_status put_if_absent(job *self, pennon_error *error) {
    return pn_store_put_if_absent(self->store, self->location, self->content, &self->outcome,
                                  error);
}

static pennon_status delete_files(job *self, pennon_error *error) {
    static const char *locations[MOST_ITEMS];
    size_t count = read_texts(json_object_get(self->request, "locations"), locations);
    return pn_store_delete(self->store, locations, count, error);
}

static pennon_status delete_tree(job *self, pennon_error *error) {
    return pn_store_delete_tree(self->store, self->location, error);
}

static pennon_status report_file(void *report, const pn_file_info *file, pennon_error *error) {
    (void)error;
    fprintf(report, "%" PRIu64 " %" PRId64 " %s\n", file->size, file->modified_ns, file->path);
    return PENNON_OK;
}

static pennon_status walk(job *self, pennon_error *error) {
    return pn_store_walk(self->store, self->location, report_file, self->report, error);
}

static pennon_status read_back(job *self, pennon_error *error) {
    pn_buffer found = {0};
    pennon_status status = pn_store_read_all(self->store, self->location, NULL, &found, error);
    fputs(pn_bytes_equal(pn_buffer_bytes(&found), self->content) ? "same" : "other", self->report);
    pn_buffer_release(&found);
    return status;
}

static pennon_status ask_order(job *self, pennon_error *error) {
    bool is_ordered;
    PN_TRY(pn_store_lists_in_order(self->store, self->location, &is_ordered, error));
    fputs(is_ordered ? "ordered" : "unordered", self->report);
    return PENNON_OK;
}

static pennon_status ask_for_edit(const pn_manifest_edit *edit, pn_outcome *outcome,
                                  pennon_error *error) {
    const pn_fragment *fragment = edit->object_id ? NULL : edit->removed.fragment;
    write_line(json_pack("{ss sI ss? ss? ss? sI}", "edit", edit->uri, "base",
                         (json_int_t)(edit->base ? edit->base->version : 0), "object_id",
                         edit->object_id, "object_type", edit->object_type, "location",
                         edit->location, "address",
                         fragment ? (json_int_t)fragment->id << 32 | edit->removed.row : 0));
    json_t *reply = read_line();
    *outcome = number_of(reply, "committed") ? PN_CREATED : PN_EXISTS;
    json_decref(reply);
    (void)error;
    return PENNON_OK;
}

static pn_manifest_editor editor_of(const job *self) {
    return number_of(self->request, "edits") ? ask_for_edit : NULL;
}

static pennon_status locate(job *self, pennon_error *error) {
    PN_TRY(pn_entry_locate(&self->open, number_of(self->request, "declare"), editor_of(self),
                           &self->entry, &self->store, error));
    fputs(self->entry->location, self->report);
    return PENNON_OK;
}

/* Puts the content at `path` in the catalog's table, as the manifest of `version` if there is one.
 */
static pennon_status write_in_table(job *self, pennon_error *error) {
    PN_TRY(locate(self, error));
    uint64_t version = number_of(self->request, "version");
    pn_arena arena = {0};
    pennon_status status =
        pn_location_join(&arena, self->entry->location, pn_bytes_of(text_in(self->request, "path")),
                         &self->location, error);
    if (status == PENNON_OK)
        status =
            version ? pn_entry_commit(self->entry, self->store, text_in(self->request, "branch"),
                                      version, self->location, self->content, &self->outcome, error)
                    : put(self, error);
    pn_arena_release(&arena);
    return status;
}

static pennon_status
change_with_editor(job *self, pennon_status (*change)(const pn_lookup *, bool, pennon_error *),
                   pennon_error *error) {
    pn_arena arena = {0};
    pennon_catalog *catalog = self->open.catalog;
    pn_lookup lookup = {catalog,
                        &arena,
                        {self->open.table_id, self->open.table_id_count},
                        catalog->storage,
                        ask_for_edit};
    pennon_status status = change(&lookup, number_of(self->request, "lenient"), error);
    pn_arena_release(&arena);
    return status;
}

static pennon_status drop_table(job *self, pennon_error *error) {
    if (editor_of(self)) return change_with_editor(self, pn_catalog_drop, error);
    return pennon_catalog_drop_table(self->open.catalog, self->open.table_id,
                                     self->open.table_id_count,
                                     (int)number_of(self->request, "lenient"), error);
}

static pennon_status create_namespace(job *self, pennon_error *error) {
    if (editor_of(self)) return change_with_editor(self, pn_catalog_create_namespace, error);
    return pennon_catalog_create_namespace(self->open.catalog, self->open.table_id,
                                           self->open.table_id_count,
                                           (int)number_of(self->request, "lenient"), error);
}

static pennon_status make_change(job *self, pennon_error *error) {
    return change_table(self->request, self->open, self->content, error);
}

static const struct {
    const char *name;
    pennon_status (*run)(job *self, pennon_error *error);
} ACTIONS[] = {
    {"change_table", make_change},
    {"upload", upload},
    {"put", put},
    {"put_if_absent", put_if_absent},
    {"delete", delete_files},
    {"delete_tree", delete_tree},
    {"walk", walk},
    {"read", read_back},
    {"order", ask_order},
    {"locate", locate},
    {"write_in_table", write_in_table},
    {"drop_table", drop_table},
    {"create_namespace", create_namespace},
};

static pennon_status open_and_run(job *self, pennon_error *error) {
    static pennon_option storage[MOST_ITEMS], properties[MOST_ITEMS];
    static const char *id[MOST_ITEMS];
    pennon_open_options *open = &self->open;
    open->storage_options = storage;
    open->storage_option_count = read_options(json_object_get(self->request, "options"), storage);
    open->table_id = id;
    open->table_id_count = read_texts(json_object_get(self->request, "id"), id);
    const pennon_context_options budget = {
        .struct_size = sizeof budget, .memory_bytes = number_of(self->request, "memory_bytes")};
    PN_TRY(pennon_context_create(&budget, &open->context, error));
    const json_t *catalog = json_object_get(self->request, "catalog");
    size_t count = read_options(json_object_get(catalog, "options"), properties);
    PN_TRY(catalog ? pennon_catalog_open(text_in(catalog, "kind"), properties, count,
                                         &open->catalog, error)
                   : pn_store_create(open->context, storage, open->storage_option_count,
                                     &self->store, error));
    for (size_t i = 0; i < PN_COUNT(ACTIONS); i++) {
        if (strcmp(ACTIONS[i].name, text_in(self->request, "do")) == 0)
            return ACTIONS[i].run(self, error);
    }
    give_up("there is no such action");
}

static int is_cancelled(void *path) { return access(path, F_OK) == 0; }

static void arm(const json_t *fault) {
    static const char *const kinds[] = {[ALLOCATION_FAULT] = "allocation",
                                        [READ_FAULT] = "read",
                                        [WRITE_FAULT] = "write",
                                        [REQUEST_FAULT] = "request",
                                        [REPLY_FAULT] = "reply"};
    fault_kind kind = NO_FAULT;
    for (size_t i = ALLOCATION_FAULT; fault && i < PN_COUNT(kinds); i++) {
        if (strcmp(kinds[i], json_string_value(json_array_get(fault, 0))) == 0)
            kind = (fault_kind)i;
    }
    injection_arm(kind, json_integer_value(json_array_get(fault, 1)),
                  json_is_true(json_array_get(fault, 2)));
}

static json_t *carry_out(const json_t *request, pn_bytes content) {
    static const char *const outcomes[] = {"not created", "unknown", "created", "exists"};
    static char report[1 << 20];
    report[0] = '\0';
    job self = {.request = request,
                .location = text_in(request, "location"),
                .content = content,
                .report = fmemopen(report, sizeof report, "w")};
    const char *cancel_at = text_in(request, "cancel_at");
    pennon_set_interrupt_check(cancel_at ? is_cancelled : NULL, (void *)cancel_at);
    pennon_error error = {0};
    holdings before = injection_holdings();
    const char *journal_path = text_in(request, "journal");
    FILE *journal = journal_path ? fopen(journal_path, "w") : NULL;
    injection_keep_journal(journal);
    if (number_of(request, "fatal")) injection_make_fatal();
    arm(json_object_get(request, "fault"));
    pennon_status status = open_and_run(&self, &error);
    pn_store_close(self.store);
    pennon_catalog_close(self.open.catalog);
    pennon_context_close(self.open.context);
    bool was_reached = injection_disarm();
    holdings after = injection_holdings();
    injection_keep_journal(NULL);
    if (journal) fclose(journal);
    fclose(self.report);
    return json_pack("{ss ss ss ss sb sb}", "status", pennon_status_name(status), "message",
                     status == PENNON_OK ? "" : error.message, "outcome", outcomes[self.outcome],
                     "report", report, "reached", was_reached, "leaks",
                     after.blocks != before.blocks || after.files != before.files);
}

static void read_content(const char *path, pn_buffer *into) {
    into->size = 0;
    pn_store *store = NULL;
    pennon_error error;
    if (path && pn_store_read_all(store, path, NULL, into, &error) != PENNON_OK)
        give_up("%s", error.message);
}

/* The default context, which a directory catalog uses, is to keep nothing between requests. */
int main(void) {
    injection_start();
    const pennon_context_options bare = {
        .struct_size = sizeof bare, .threads = 1, .memory_bytes = 1, .cache_bytes = 1};
    if (pennon_configure(&bare, NULL) != PENNON_OK) give_up("there is no context");
    pn_buffer content = {0};
    for (json_t *request; (request = read_line()); json_decref(request)) {
        read_content(text_in(request, "from"), &content);
        write_line(carry_out(request, pn_buffer_bytes(&content)));
    }
    pn_buffer_release(&content);
    return 0;
}
