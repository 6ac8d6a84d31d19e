/* What catalogs, object stores and credential services answer, and files of credentials. The
 * bundle's file "source" has a table's URI or a catalog's kind, then a line KEY=VALUE for each
 * option. A catalog is asked for the table ns.t. Then each kind of change is tried. */
#include <stdio.h>

#include "harness/mutate.h"
#include "harness/read.h"
#include "storage/write.h"

enum { MOST_OPTIONS = 12 };

typedef struct source {
    line name, lines[MOST_OPTIONS];
    pennon_option options[MOST_OPTIONS];
    size_t option_count;
} source;

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
    return mutate_bundle(data, size, room, seed,
                         FILE_REPLY | FILE_CREDENTIALS | (seed % 4 ? 0 : FILE_DATA));
}

static bool parse_source(pn_bytes text, source *out) {
    if (!next_line(&text, &out->name)) return false;
    for (line *next = out->lines; next < out->lines + MOST_OPTIONS && next_line(&text, next);
         next++) {
        char *value = next->text, *key = strsep(&value, "=");
        if (value) out->options[out->option_count++] = (pennon_option){key, value};
    }
    return true;
}

static void read_remote(const char *uri, pennon_open_options options) {
    options.struct_size = sizeof options;
    options.context = create_context();
    pennon_error error;
    pennon_dataset *dataset = NULL;
    if (succeeded(pennon_dataset_open(uri, &options, &dataset, &error), &error)) {
        struct ArrowArrayStream listing;
        read_listing(pennon_dataset_versions(dataset, &listing, &error), &listing, &error);
        scan(dataset, (pennon_scan_options){0});
    }
    pennon_dataset_close(dataset);
    pennon_context_close(options.context);
}

static pennon_status ignore_file(void *user, const pn_file_info *file, pennon_error *error) {
    (void)user, (void)file, (void)error;
    return PENNON_OK;
}

static void upload(pn_store *store, const char *location) {
    pennon_error error;
    pn_upload *file = NULL;
    if (succeeded(pn_upload_begin(store, location, &file, &error), &error) &&
        succeeded(pn_upload_append(file, pn_bytes_of("three"), &error), &error))
        succeeded(pn_upload_finish(file, &error), &error);
    pn_upload_close(file);
}

static void write_remote(const source *from) {
    const char *uri = from->name.text;
    char location[sizeof from->name.text + 8];
    snprintf(location, sizeof location, "%s/commit", uri);
    pennon_context *context = create_context();
    pennon_error error;
    pn_store *store = NULL;
    pn_outcome outcome;
    if (succeeded(pn_store_create(context, from->options, from->option_count, &store, &error),
                  &error)) {
        upload(store, location);
        succeeded(pn_store_put_if_absent(store, location, pn_bytes_of("a"), &outcome, &error),
                  &error);
        succeeded(pn_store_walk(store, uri, ignore_file, NULL, &error), &error);
        succeeded(pn_store_delete_tree(store, uri, &error), &error);
    }
    pn_store_close(store);
    pennon_context_close(context);
}

static void read_catalog(const source *from) {
    static const char *const id[] = {"ns", "t"};
    pennon_error error;
    pennon_catalog *catalog = NULL;
    pennon_status status =
        pennon_catalog_open(from->name.text, from->options, from->option_count, &catalog, &error);
    if (!succeeded(status, &error)) return;
    struct ArrowArrayStream listing;
    for (uint64_t levels = 0; levels < 2; levels++)
        read_listing(pennon_catalog_list(catalog, id, levels, &listing, &error), &listing, &error);
    read_remote(NULL,
                (pennon_open_options){.catalog = catalog, .table_id = id, .table_id_count = 2});
    succeeded(pennon_catalog_create_namespace(catalog, id, 1, true, &error), &error);
    succeeded(pennon_catalog_drop_table(catalog, id, 2, true, &error), &error);
    pennon_catalog_close(catalog);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    bundle files;
    bundle_parse((pn_bytes){data, size}, &files);
    sandbox_serve(&files, false);
    const bundle_file *text = bundle_find(&files, "source");
    source from = {0};
    if (!text || !parse_source(text->content, &from)) return 0;
    if (strchr(from.name.text, ':')) {
        read_remote(from.name.text,
                    (pennon_open_options){.storage_options = from.options,
                                          .storage_option_count = from.option_count});
        write_remote(&from);
    } else {
        read_catalog(&from);
    }
    return 0;
}
