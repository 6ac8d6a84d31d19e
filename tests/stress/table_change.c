#include "table_change.h"

#include "request.h"

static const char *text_of(const json_t *request, const char *key) {
    return json_string_value(json_object_get(request, key));
}

static bool is(const json_t *request, const char *change) {
    return strcmp(text_of(request, "change"), change) == 0;
}

static int read_rows(void *user, void *into, size_t size, size_t *got) {
    pn_bytes *rest = user;
    *got = pn_min(size, rest->size);
    pn_copy(into, rest->data, *got);
    *rest = (pn_bytes){rest->data + *got, rest->size - *got};
    return 0;
}

static pennon_status write_rows(const json_t *request, const pennon_open_options *open,
                                pennon_write_mode mode, pn_bytes rows, pennon_dataset **out,
                                pennon_error *error) {
    pennon_write_options options = PENNON_WRITE_OPTIONS_INIT;
    options.context = open->context;
    options.storage_options = open->storage_options;
    options.storage_option_count = open->storage_option_count;
    options.mode = mode;
    options.max_rows_per_file = number_of(request, "max_rows_per_file");
    struct ArrowArrayStream data;
    PN_TRY(pennon_ipc_read(read_rows, &rows, &data, error));
    return pennon_write(text_of(request, "location"), &data, &options, out, error);
}

static pennon_status upsert(pennon_dataset *table, const char *key, pn_bytes rows,
                            pennon_dataset **out, pennon_error *error) {
    struct ArrowArrayStream data;
    PN_TRY(pennon_ipc_read(read_rows, &rows, &data, error));
    const pennon_upsert by_key = {sizeof by_key, &key, .key_count = 1};
    return pennon_dataset_upsert(table, &data, &by_key, NULL, out, error);
}

static pennon_status merge_columns(pennon_dataset *table, const char *key, pn_bytes rows,
                                   pennon_dataset **out, pennon_error *error) {
    struct ArrowArrayStream data;
    PN_TRY(pennon_ipc_read(read_rows, &rows, &data, error));
    return pennon_dataset_merge_columns(table, &data, key, NULL, NULL, out, error);
}

static pennon_status change_opened(const json_t *request, pennon_dataset *table, pn_bytes rows,
                                   pennon_dataset **out, pennon_error *error) {
    const char *name = text_of(request, "name");
    if (is(request, "restore")) return pennon_dataset_restore(table, out, error);
    if (is(request, "create_tag")) return pennon_dataset_create_tag(table, name, 0, error);
    if (is(request, "delete_tag")) return pennon_dataset_delete_tag(table, name, error);
    if (is(request, "create_branch")) return pennon_dataset_create_branch(table, name, out, error);
    if (is(request, "delete_branch")) return pennon_dataset_delete_branch(table, name, error);
    if (is(request, "create_index"))
        return pennon_dataset_create_index(table, name, text_of(request, "type"), NULL, out, error);
    if (is(request, "update_indexes"))
        return pennon_dataset_update_indexes(table, NULL, out, error);
    if (is(request, "drop_index")) return pennon_dataset_drop_index(table, name, out, error);
    const char *filter = text_of(request, "filter");
    const pennon_assignment value = {name, text_of(request, "value")};
    const pennon_new_columns column = {sizeof column, &value, .assignment_count = 1};
    if (is(request, "delete")) return pennon_dataset_delete(table, filter, NULL, out, error);
    if (is(request, "update"))
        return pennon_dataset_update(table, &value, 1, filter, NULL, out, error);
    if (is(request, "upsert")) return upsert(table, name, rows, out, error);
    if (is(request, "merge_columns")) return merge_columns(table, name, rows, out, error);
    if (is(request, "add_columns"))
        return pennon_dataset_add_columns(table, &column, NULL, out, error);
    if (is(request, "drop_columns"))
        return pennon_dataset_drop_columns(table, &name, 1, NULL, out, error);
    if (is(request, "compact")) {
        pennon_compact_options options = PENNON_COMPACT_OPTIONS_INIT;
        options.max_rows_per_file = 6;
        options.max_deleted = 0.5;
        return pennon_dataset_compact(table, &options, out, error);
    }
    if (is(request, "cleanup")) {
        pennon_cleanup_options options = PENNON_CLEANUP_OPTIONS_INIT;
        options.has_older_than = 1;
        return pennon_dataset_cleanup(table, &options, NULL, NULL, error);
    }
    give_up("there is no such change");
}

pennon_status change_table(const json_t *request, pennon_open_options open, pn_bytes rows,
                           pennon_error *error) {
    static const char *const modes[] = {[PENNON_WRITE_CREATE] = "create",
                                        [PENNON_WRITE_APPEND] = "append",
                                        [PENNON_WRITE_OVERWRITE] = "overwrite"};
    size_t mode = 0;
    while (mode < PN_COUNT(modes) && !is(request, modes[mode])) mode++;
    open.struct_size = sizeof open;
    open.version = number_of(request, "version");
    pennon_dataset *before = NULL, *after = NULL;
    pennon_status status =
        mode < PN_COUNT(modes)
            ? write_rows(request, &open, (pennon_write_mode)mode, rows, &after, error)
            : pennon_dataset_open(text_of(request, "location"), &open, &before, error);
    if (before) status = change_opened(request, before, rows, &after, error);
    pennon_dataset_close(after);
    pennon_dataset_close(before);
    return status;
}
