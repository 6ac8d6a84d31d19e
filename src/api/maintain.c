/* The calls that compact a table and clean it up. */
#include "pennon/maintain.h"

#include "arrow/export.h"
#include "table/dataset.h"
#include "write/maintenance/cleanup.h"
#include "write/maintenance/compaction.h"

#define DEFAULT_AGE_NS ((uint64_t)14 * 24 * 3600 * 1000000000)

pennon_status pennon_dataset_compact(pennon_dataset *dataset, const pennon_compact_options *given,
                                     pennon_dataset **out, pennon_error *error) {
    if (out) *out = NULL;
    pennon_compact_options options;
    PN_TRY(pn_options_read(given, &options, sizeof options, error));
    if (options.compression > PENNON_COMPRESSION_SMALL)
        return pn_invalid(error, "%" PRIu64 " is no pennon_compression", options.compression);
    if (!(options.max_deleted >= 0 && options.max_deleted <= 1))
        return pn_invalid(error, "max_deleted must be a share from 0 to 1");

    pennon_error failure; /* the layers below read theirs */
    pn_target target = {0};
    pn_write_progress progress;
    pn_write_progress_begin(&progress);
    progress.poll = options.poll;
    progress.user = options.user;
    pennon_status status = pn_target_of(dataset, &target, &failure);
    if (status == PENNON_OK) status = pn_compact(&target, &options, &progress, out, &failure);
    status = pn_write_progress_end(&progress, status, &failure);
    pn_target_release(&target);
    if (status != PENNON_OK && error) *error = failure;
    return status;
}

static const pn_field REMOVED_COLUMNS[] = {
    {.name = "path", .id = PN_NO_FIELD_ID, .type.id = PN_STRING},
    {.name = "bytes", .id = PN_NO_FIELD_ID, .type.id = PN_UINT64},
    {.name = "version", .id = PN_NO_FIELD_ID, .nullable = true, .type.id = PN_UINT64},
};

static pennon_status add_removed(const pn_listed_file *file, pn_array *rows, pennon_error *error) {
    pn_array *columns = rows->children;
    PN_TRY(pn_array_append_value(&columns[0], file->path, strlen(file->path), error));
    PN_TRY(pn_array_append_value(&columns[1], &file->size, sizeof file->size, error));
    PN_TRY(file->version
               ? pn_array_append_value(&columns[2], &file->version, sizeof file->version, error)
               : pn_array_append_nulls(&columns[2], 1, error));
    return pn_array_grow(rows, 1, error);
}

static pennon_status list_removed(const pn_inventory *removed, struct ArrowArrayStream *out,
                                  pennon_error *error) {
    const pn_field schema = {.name = "",
                             .id = PN_NO_FIELD_ID,
                             .type = {.id = PN_STRUCT,
                                      .child_count = PN_COUNT(REMOVED_COLUMNS),
                                      .children = REMOVED_COLUMNS}};
    pn_array rows;
    pennon_status status = pn_array_init(&rows, &schema.type, NULL, error);
    for (size_t i = 0; i < removed->count && status == PENNON_OK; i++)
        status = add_removed(&removed->files[i], &rows, error);
    if (status == PENNON_OK) status = pn_export_table(&schema, &rows, out, error);
    pn_array_release(&rows);
    return status;
}

static pennon_cleanup_summary summarise(const pn_inventory *removed) {
    pennon_cleanup_summary summary = {.struct_size = sizeof summary, .files = removed->count};
    const pn_listed_file *files = removed->files;
    for (size_t i = 0; i < removed->count; i++) {
        summary.versions +=
            files[i].version && (i == 0 || files[i].version != files[i - 1].version);
        summary.bytes += files[i].size;
    }
    return summary;
}

pennon_status pennon_dataset_cleanup(pennon_dataset *dataset, const pennon_cleanup_options *given,
                                     pennon_cleanup_summary *summary, struct ArrowArrayStream *out,
                                     pennon_error *error) {
    if (out) *out = (struct ArrowArrayStream){0};
    pennon_cleanup_options options;
    PN_TRY(pn_options_read(given, &options, sizeof options, error));
    const bool has_age = options.has_older_than || options.older_than_ns;
    const pn_branch branch = pn_branch_of(dataset->snapshot);
    pn_inventory removed = {0};
    pennon_status status = pn_cleanup(&branch, has_age ? options.older_than_ns : DEFAULT_AGE_NS,
                                      options.keep_versions, options.dry_run != 0, &removed, error);
    if (status == PENNON_OK && out) status = list_removed(&removed, out, error);
    if (status == PENNON_OK && summary) {
        const pennon_cleanup_summary totals = summarise(&removed);
        pn_results_write(summary, &totals, sizeof totals);
    }
    pn_inventory_release(&removed);
    return status;
}
