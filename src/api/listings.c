/* The versions, tags, branches, indexes and damaged files of a table, and the contents of a
 * catalog, as small Arrow tables. */
#include "api/plan.h"
#include "arrow/export.h"
#include "catalog/catalog.h"
#include "index/file.h"
#include "index/scalar/index_matches.h"
#include "index/summary.h"
#include "table/dataset.h"
#include "table/refs.h"
#include "table/versions.h"
#include "verify/verify.h"

#define COLUMN(column_name, is_nullable, ...)                                             \
    {                                                                                     \
        .name = (column_name), .id = PN_NO_FIELD_ID, .nullable = (is_nullable), .type = { \
            __VA_ARGS__                                                                   \
        }                                                                                 \
    }

static const pn_field VERSION_COLUMNS[] = {
    COLUMN("version", false, .id = PN_UINT64),
    COLUMN("timestamp", true, .id = PN_TIMESTAMP, .unit = PN_MICRO, .zone = "UTC"),
    COLUMN("rows", true, .id = PN_UINT64),
    COLUMN("operation", true, .id = PN_STRING),
};
static const pn_field TAG_COLUMNS[] = {
    COLUMN("name", false, .id = PN_STRING),
    COLUMN("version", false, .id = PN_UINT64),
    COLUMN("branch", true, .id = PN_STRING),
};
static const pn_field BRANCH_COLUMNS[] = {
    COLUMN("name", false, .id = PN_STRING),
    COLUMN("parent_branch", true, .id = PN_STRING),
    COLUMN("parent_version", false, .id = PN_UINT64),
};
static const pn_field INDEX_COLUMNS[] = {
    COLUMN("name", false, .id = PN_STRING),
    COLUMN("type", false, .id = PN_STRING),
    COLUMN("columns", false, .id = PN_STRING),
    COLUMN("metric", true, .id = PN_STRING),
    COLUMN("segments", false, .id = PN_UINT64),
    COLUMN("indexed_rows", false, .id = PN_UINT64),
    COLUMN("unindexed_rows", false, .id = PN_UINT64),
    COLUMN("usable", false, .id = PN_BOOL),
    COLUMN("problem", true, .id = PN_STRING),
};
static const pn_field PROBLEM_COLUMNS[] = {
    COLUMN("file", false, .id = PN_STRING),
    COLUMN("problem", false, .id = PN_STRING),
};
static const pn_field CATALOG_COLUMNS[] = {
    COLUMN("name", false, .id = PN_STRING),
    COLUMN("kind", false, .id = PN_STRING),
};

typedef struct listing {
    pn_snapshot *snapshot;
    const pn_query *query;
    pennon_execute_options options;
    pennon_verify_summary summary;
    pn_lookup space;
    bool has_namespaces, has_tables;
    pn_arena scratch;
    pn_array rows;
} listing;

typedef pennon_status (*fill_fn)(listing *self, pennon_error *error);

static pennon_status add_number(pn_array *column, bool is_known, uint64_t value,
                                pennon_error *error) {
    if (!is_known) return pn_array_append_nulls(column, 1, error);
    return pn_array_append_value(column, &value, sizeof value, error);
}

static pennon_status add_text(pn_array *column, const char *text, pennon_error *error) {
    if (!text) return pn_array_append_nulls(column, 1, error);
    return pn_array_append_value(column, text, strlen(text), error);
}

/* One version that we cannot read must not hide the others. */
static bool is_tolerable(pennon_status status) {
    return status != PENNON_OUT_OF_MEMORY && status != PENNON_STORAGE && status != PENNON_CANCELLED;
}

static pennon_status add_operation(const pn_history *history, const pn_manifest *manifest,
                                   pn_array *column, pennon_error *error) {
    pennon_error failure;
    pn_buffer file = {0};
    pn_transaction transaction;
    pennon_status status =
        pn_history_read_transaction(history, manifest, &file, &transaction, &failure);
    pn_buffer_release(&file);
    if (!is_tolerable(status)) return pn_fail(error, status, "%s", failure.message);
    const pn_transaction_kind kind =
        status == PENNON_OK ? transaction.kind : PN_TRANSACTION_UNKNOWN;
    return add_text(column, pn_transaction_name(kind, manifest->version), error);
}

static pennon_status add_version(const pn_snapshot *pinned, const pn_history *history,
                                 uint64_t version, pn_buffer *file, pn_array *rows,
                                 pennon_error *error) {
    pennon_error failure;
    pn_manifest manifest = {0};
    uint64_t live_rows = 0;
    pennon_status status = pn_history_read(history, version, file, &manifest, &failure);
    if (status == PENNON_NOT_FOUND) return PENNON_OK; /* cleaned up since the listing */
    bool is_parsed = status == PENNON_OK;
    if (is_parsed) status = pn_manifest_count_rows(&manifest, pinned, &live_rows, &failure);
    if (!is_tolerable(status)) return pn_fail(error, status, "%s", failure.message);

    uint64_t microseconds = (uint64_t)(manifest.committed_ns / 1000);
    PN_TRY(add_number(&rows->children[0], true, version, error));
    PN_TRY(add_number(&rows->children[1], is_parsed && microseconds, microseconds, error));
    PN_TRY(add_number(&rows->children[2], status == PENNON_OK, live_rows, error));
    PN_TRY(is_parsed ? add_operation(history, &manifest, &rows->children[3], error)
                     : add_text(&rows->children[3], NULL, error));
    return pn_array_grow(rows, 1, error);
}

static pennon_status fill_versions(listing *self, pennon_error *error) {
    pn_history history = pn_history_of(self->snapshot, &self->scratch);
    pn_version_list list;
    PN_TRY(pn_history_list(&history, &list, error));
    pn_buffer file = {0};
    pennon_status status = PENNON_OK;
    for (size_t i = 0; i < list.count && status == PENNON_OK; i++)
        status = add_version(self->snapshot, &history, list.versions[i], &file, &self->rows, error);
    pn_buffer_release(&file);
    return status;
}

static pennon_status fill_refs(listing *self, pn_ref_kind kind, pennon_error *error) {
    pn_table table = {self->snapshot->store, &self->scratch, self->snapshot->uri};
    pn_array *columns = self->rows.children;
    pn_names names;
    PN_TRY(pn_ref_names(&table, kind, &names, error));
    for (size_t i = 0; i < names.count; i++) {
        pn_ref ref;
        pennon_error failure;
        pennon_status status = pn_ref_read(&table, kind, names.names[i], &ref, &failure);
        if (status == PENNON_NOT_FOUND) continue; /* deleted since the listing */
        if (status != PENNON_OK) return pn_fail(error, status, "%s", failure.message);
        PN_TRY(add_text(&columns[0], names.names[i], error));
        PN_TRY(add_number(&columns[kind == PN_TAG ? 1 : 2], true, ref.version, error));
        PN_TRY(add_text(&columns[kind == PN_TAG ? 2 : 1], ref.branch, error));
        PN_TRY(pn_array_grow(&self->rows, 1, error));
    }
    return PENNON_OK;
}

static pennon_status fill_tags(listing *self, pennon_error *error) {
    return fill_refs(self, PN_TAG, error);
}

static pennon_status fill_branches(listing *self, pennon_error *error) {
    return fill_refs(self, PN_BRANCH, error);
}

static pennon_status add_flag(pn_array *column, bool value, pennon_error *error) {
    PN_TRY(pn_array_reserve_bits(column, 1, error));
    pn_bit_put(column->values.data, column->length, value);
    return pn_array_grow(column, 1, error);
}

static pennon_status add_index(listing *self, const pn_index_list *list, const pn_index *index,
                               pennon_error *error) {
    pn_array *columns = self->rows.children;
    pn_index_summary summary;
    PN_TRY(pn_index_summarise(self->snapshot, list, index, &self->scratch, &summary, error));
    PN_TRY(add_text(&columns[0], index->name, error));
    PN_TRY(add_text(&columns[1], summary.type, error));
    PN_TRY(add_text(&columns[2], summary.columns, error));
    PN_TRY(add_text(&columns[3], summary.metric, error));
    PN_TRY(add_number(&columns[4], true, index->segment_count, error));
    PN_TRY(add_number(&columns[5], true, summary.rows, error));
    PN_TRY(add_number(&columns[6], true, self->snapshot->live_rows - summary.rows, error));
    PN_TRY(add_flag(&columns[7], summary.is_usable, error));
    PN_TRY(add_text(&columns[8], summary.problem, error));
    return pn_array_grow(&self->rows, 1, error);
}

static pennon_status fill_indexes(listing *self, pennon_error *error) {
    pn_index_list *found;
    pennon_status status = pn_index_list_load(self->snapshot, NULL, &found, error);
    for (size_t i = 0; status == PENNON_OK && found && i < found->count; i++)
        status = add_index(self, found, &found->indexes[i], error);
    pn_index_list_release(found);
    return status;
}

static pennon_status add_used_indexes(listing *self, const pn_index_list *list,
                                      pennon_error *error) {
    bool *used = PN_NEW(&self->scratch, bool, list->count);
    if (!used) return pn_out_of_memory(error);
    const pn_index_matches_request request = {self->snapshot, self->query->filter, .used = used};
    pn_index_matches *matches;
    PN_TRY(pn_index_matches_create(&request, &matches, error));
    pn_index_matches_close(matches);
    for (size_t i = 0; i < list->count; i++) {
        if (used[i]) PN_TRY(add_index(self, list, &list->indexes[i], error));
    }
    return PENNON_OK;
}

/* A run passes over a list of indexes that it cannot read. */
static pennon_status fill_used_indexes(listing *self, pennon_error *error) {
    if (!pn_query_uses_scalar_indexes(self->query, self->query->filter)) return PENNON_OK;
    pennon_error failure;
    pn_index_list *found;
    pennon_status status = pn_index_list_load(self->snapshot, NULL, &found, &failure);
    if (status != PENNON_OK)
        return pn_is_index_trouble(status) ? PENNON_OK
                                           : pn_fail(error, status, "%s", failure.message);
    status = add_used_indexes(self, found, error);
    pn_index_list_release(found);
    return status;
}

static pennon_status fill_problems(listing *self, pennon_error *error) {
    pn_run run;
    pn_run_init(&run, self->snapshot->context, &self->options);
    PN_TRY(pn_run_begin(&run, self->snapshot, error));
    const pn_cancel_scope *former = pn_cancel_scope_swap(&run.cancel_scope);
    pennon_status status = pn_verify(&run, self->snapshot, &self->rows, &self->summary, error);
    pn_cancel_scope_swap(former);
    pn_run_end(&run);
    return status;
}

static pennon_status add_names(pn_array *rows, pn_names names, const char *kind,
                               pennon_error *error) {
    for (size_t i = 0; i < names.count; i++) {
        PN_TRY(add_text(&rows->children[0], names.names[i], error));
        PN_TRY(add_text(&rows->children[1], kind, error));
    }
    return pn_array_grow(rows, names.count, error);
}

static pennon_status fill_contents(listing *self, pennon_error *error) {
    pn_names namespaces = {0}, tables = {0};
    PN_TRY(pn_id_check(self->space.id, error));
    PN_TRY(pn_catalog_list(&self->space, self->has_namespaces ? &namespaces : NULL,
                           self->has_tables ? &tables : NULL, error));
    PN_TRY(add_names(&self->rows, namespaces, "namespace", error));
    return add_names(&self->rows, tables, "table", error);
}

static pennon_status list(listing *self, const pn_field *columns, size_t count, fill_fn fill,
                          struct ArrowArrayStream *out, pennon_error *error) {
    const pn_field schema =
        COLUMN("", false, .id = PN_STRUCT, .child_count = count, .children = columns);
    *out = (struct ArrowArrayStream){0};
    pennon_status status = pn_array_init(&self->rows, &schema.type, NULL, error);
    if (status == PENNON_OK) status = fill(self, error);
    if (status == PENNON_OK) status = pn_export_table(&schema, &self->rows, out, error);
    pn_array_release(&self->rows);
    pn_arena_release(&self->scratch);
    return status;
}

pennon_status pennon_dataset_versions(const pennon_dataset *dataset, struct ArrowArrayStream *out,
                                      pennon_error *error) {
    listing self = {.snapshot = dataset->snapshot};
    return list(&self, VERSION_COLUMNS, PN_COUNT(VERSION_COLUMNS), fill_versions, out, error);
}

pennon_status pennon_dataset_tags(const pennon_dataset *dataset, struct ArrowArrayStream *out,
                                  pennon_error *error) {
    listing self = {.snapshot = dataset->snapshot};
    return list(&self, TAG_COLUMNS, PN_COUNT(TAG_COLUMNS), fill_tags, out, error);
}

pennon_status pennon_dataset_branches(const pennon_dataset *dataset, struct ArrowArrayStream *out,
                                      pennon_error *error) {
    listing self = {.snapshot = dataset->snapshot};
    return list(&self, BRANCH_COLUMNS, PN_COUNT(BRANCH_COLUMNS), fill_branches, out, error);
}

pennon_status pennon_dataset_indexes(const pennon_dataset *dataset, struct ArrowArrayStream *out,
                                     pennon_error *error) {
    listing self = {.snapshot = dataset->snapshot};
    return list(&self, INDEX_COLUMNS, PN_COUNT(INDEX_COLUMNS), fill_indexes, out, error);
}

pennon_status pennon_plan_scalar_indexes(pennon_plan *plan, struct ArrowArrayStream *out,
                                         pennon_error *error) {
    *out = (struct ArrowArrayStream){0};
    pn_query *query;
    PN_TRY(pn_plan_open(plan, &(pennon_execute_options){0}, &query, error));
    listing self = {.snapshot = query->dataset->snapshot, .query = query};
    const pennon_status status =
        list(&self, INDEX_COLUMNS, PN_COUNT(INDEX_COLUMNS), fill_used_indexes, out, error);
    pn_query_release(query);
    return status;
}

pennon_status pennon_dataset_verify_with(pennon_dataset *dataset,
                                         const pennon_execute_options *options,
                                         pennon_verify_summary *summary,
                                         struct ArrowArrayStream *out, pennon_error *error) {
    listing self = {.snapshot = dataset->snapshot};
    PN_TRY(pn_options_read(options, &self.options, sizeof self.options, error));
    PN_TRY(list(&self, PROBLEM_COLUMNS, PN_COUNT(PROBLEM_COLUMNS), fill_problems, out, error));
    if (summary) pn_results_write(summary, &self.summary, sizeof self.summary);
    return PENNON_OK;
}

pennon_status pennon_dataset_verify(pennon_dataset *dataset, const pennon_execute_options *options,
                                    struct ArrowArrayStream *out, pennon_error *error) {
    return pennon_dataset_verify_with(dataset, options, NULL, out, error);
}

static pennon_status list_contents(pennon_catalog *catalog, pn_id id, bool has_namespaces,
                                   bool has_tables, struct ArrowArrayStream *out,
                                   pennon_error *error) {
    listing self = {.space = {.catalog = catalog,
                              .arena = &self.scratch,
                              .id = id,
                              .storage = catalog->storage},
                    .has_namespaces = has_namespaces,
                    .has_tables = has_tables};
    return list(&self, CATALOG_COLUMNS, PN_COUNT(CATALOG_COLUMNS), fill_contents, out, error);
}

pennon_status pennon_catalog_list(pennon_catalog *catalog, const char *const *levels,
                                  uint64_t level_count, struct ArrowArrayStream *out,
                                  pennon_error *error) {
    return list_contents(catalog, (pn_id){levels, level_count}, true, true, out, error);
}

pennon_status pennon_catalog_list_namespaces(pennon_catalog *catalog, const char *const *levels,
                                             uint64_t level_count, struct ArrowArrayStream *out,
                                             pennon_error *error) {
    return list_contents(catalog, (pn_id){levels, level_count}, true, false, out, error);
}

pennon_status pennon_catalog_list_tables(pennon_catalog *catalog, const char *const *levels,
                                         uint64_t level_count, struct ArrowArrayStream *out,
                                         pennon_error *error) {
    return list_contents(catalog, (pn_id){levels, level_count}, false, true, out, error);
}
