/* Opening a dataset, and what it says of itself. */
#include "table/dataset.h"

#include "arrow/export.h"
#include "arrow/import.h"
#include "catalog/entry.h"
#include "plan/secrets.h"
#include "storage/location.h"
#include "table/blob.h"
#include "table/contract.h"

/* The versions that the data files have, as a bit for each major and minor below 8. */
static uint64_t find_file_versions(const pn_snapshot *snapshot, bool *has_others) {
    uint64_t versions = 0;
    for (size_t i = 0; i < snapshot->fragment_count; i++) {
        const pn_fragment *fragment = &snapshot->fragments[i];
        for (size_t f = 0; f < fragment->file_count; f++) {
            uint32_t major = fragment->files[f].major, minor = fragment->files[f].minor;
            if (major == 0 && minor <= 3) { /* older spellings of 0.1 and of 2.0 */
                versions |= (uint64_t)1 << (minor == 3 ? 2 * 8 : 1);
            } else if (major < 8 && minor < 8) {
                versions |= (uint64_t)1 << (major * 8 + minor);
            } else {
                *has_others = true;
            }
        }
    }
    return versions;
}

static pennon_status name_file_formats(pennon_dataset *dataset, pennon_error *error) {
    bool has_others = false;
    pn_text text = {0};
    for (uint64_t left = find_file_versions(dataset->snapshot, &has_others); left;
         left &= left - 1) {
        int bit = __builtin_ctzll(left);
        pn_text_format(&text, "%s%d.%d", text.size ? ", " : "", bit / 8, bit % 8);
    }
    if (has_others) pn_text_add(&text, text.size ? ", unknown" : "unknown");
    if (!text.failed) dataset->file_formats = pn_arena_strdup(&dataset->arena, pn_text_view(&text));
    pn_text_release(&text);
    return dataset->file_formats ? PENNON_OK : pn_out_of_memory(error);
}

static pennon_status declare(pennon_dataset *dataset, const struct ArrowSchema *schema,
                             pennon_error *error) {
    pn_field *declared = PN_NEW(&dataset->arena, pn_field, 1);
    if (!declared) return pn_out_of_memory(error);
    PN_TRY(pn_import_plain_schema(&dataset->arena, schema, declared, error));
    PN_TRY(pn_blob_describe(&dataset->arena, declared, error));
    dataset->declared = declared;
    return pn_contract_check(dataset->snapshot, &dataset->snapshot->schema, declared, error);
}

static pennon_status load(pennon_dataset *dataset, const char *uri,
                          const pennon_open_options *options, pennon_error *error) {
    if (uri) {
        PN_TRY(pn_snapshot_open(uri, options, &dataset->snapshot, error));
        dataset->storage_options =
            pn_store_options(dataset->snapshot->store, &dataset->storage_option_count);
    } else {
        PN_TRY(pn_entry_open(options, &dataset->entry, &dataset->snapshot, error));
        dataset->storage_options = dataset->entry->options.items;
        dataset->storage_option_count = dataset->entry->options.count;
    }
    if (options->schema) PN_TRY(declare(dataset, options->schema, error));
    const char *own = dataset->snapshot->uri;
    dataset->public_uri =
        pn_uri_is_public(own) ? own : pn_arena_strdup(&dataset->arena, pn_location_name(own).text);
    return dataset->public_uri ? name_file_formats(dataset, error) : pn_out_of_memory(error);
}

pennon_status pennon_dataset_open(const char *uri, const pennon_open_options *options,
                                  pennon_dataset **out, pennon_error *error) {
    *out = NULL;
    pennon_open_options ours;
    PN_TRY(pn_options_read(options, &ours, sizeof ours, error));
    if (!uri && !ours.catalog) return pn_invalid(error, "the table's location is NULL");
    if (uri && (ours.catalog || ours.table_id_count))
        return pn_invalid(error, "give a table's location, or a catalog and its name, not both");
    pennon_dataset *dataset = pn_calloc(1, sizeof *dataset);
    if (!dataset) return pn_out_of_memory(error);
    dataset->refs = 1;
    pennon_status status = load(dataset, uri, &ours, error);
    if (status == PENNON_OK) {
        *out = dataset;
    } else {
        pennon_dataset_close(dataset);
    }
    return status;
}

void pennon_dataset_close(pennon_dataset *dataset) {
    if (!dataset || !pn_refs_drop(&dataset->refs)) return;
    pn_snapshot_release(dataset->snapshot);
    pn_arena_release(&dataset->arena);
    pn_free(dataset);
}

void pennon_dataset_describe(const pennon_dataset *dataset, pennon_dataset_info *info) {
    const pn_snapshot *snapshot = dataset->snapshot;
    pennon_dataset_info ours = {
        .uri = snapshot->uri,
        .branch = snapshot->branch,
        .version = snapshot->version,
        .manifest_digest = snapshot->digest,
        .committed_ns = snapshot->committed_ns,
        .rows = snapshot->live_rows,
        .fragments = snapshot->fragment_count,
        .file_formats = dataset->file_formats,
        .writer = snapshot->writer,
        .has_stable_row_ids = snapshot->has_stable_row_ids,
        .public_uri = dataset->public_uri,
    };
    for (size_t i = 0; i < snapshot->fragment_count; i++) {
        const pn_fragment *fragment = &snapshot->fragments[i];
        ours.deleted_rows += fragment->deleted_rows;
        ours.data_files += fragment->file_count;
        for (size_t f = 0; f < fragment->file_count; f++)
            ours.data_bytes += fragment->files[f].size;
    }
    pn_results_write(info, &ours, sizeof ours);
}

pennon_status pennon_dataset_schema(const pennon_dataset *dataset, struct ArrowSchema *out,
                                    pennon_error *error) {
    return pn_export_field(
        dataset->declared ? dataset->declared : &dataset->snapshot->written_schema, out, error);
}

pennon_status pennon_dataset_stored_schema(const pennon_dataset *dataset, struct ArrowSchema *out,
                                           pennon_error *error) {
    return pn_export_field(&dataset->snapshot->schema, out, error);
}
