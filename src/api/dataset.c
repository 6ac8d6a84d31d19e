/* Opening a dataset, and what it says of itself. */
#include "table/dataset.h"

#include "arrow/export.h"
#include "arrow/import.h"
#include "catalog/entry.h"
#include "table/blob.h"
#include "table/contract.h"

static pennon_status declare(pennon_dataset *dataset, const struct ArrowSchema *schema,
                             pennon_error *error) {
    pn_field *declared = PN_NEW(&dataset->arena, pn_field, 1);
    if (!declared) return pn_out_of_memory(error);
    PN_TRY(pn_import_plain_schema(&dataset->arena, schema, declared, error));
    PN_TRY(pn_blob_describe(&dataset->arena, declared, error));
    dataset->declared = declared;
    return pn_contract_check(dataset->snapshot, &dataset->snapshot->schema, declared, error);
}

/* The caller ends *out, also after a failure. */
static pennon_status load(const char *uri, const pennon_open_options *options, pennon_dataset **out,
                          pennon_error *error) {
    const pn_entry *entry = NULL;
    pn_snapshot *snapshot = NULL;
    PN_TRY(uri ? pn_snapshot_open(uri, options, &snapshot, error)
               : pn_entry_open(options, &entry, &snapshot, error));
    pennon_status status = pn_dataset_create(snapshot, NULL, out, error);
    pn_snapshot_release(snapshot);
    PN_TRY(status);
    pn_entry_attach(entry, *out);
    (*out)->is_pinned = pn_is_pin(options);
    return options->schema ? declare(*out, options->schema, error) : PENNON_OK;
}

pennon_status pennon_dataset_open(const char *uri, const pennon_open_options *options,
                                  pennon_dataset **out, pennon_error *error) {
    *out = NULL;
    pennon_open_options ours;
    PN_TRY(pn_options_read(options, &ours, sizeof ours, error));
    if (!uri && !ours.catalog) return pn_invalid(error, "the table's location is NULL");
    if (uri && (ours.catalog || ours.table_id_count))
        return pn_invalid(error, "give a table's location, or a catalog and its name, not both");
    pennon_status status = load(uri, &ours, out, error);
    if (status == PENNON_OK) return PENNON_OK;
    pennon_dataset_close(*out);
    *out = NULL;
    return status;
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
