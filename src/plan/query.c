#include "plan/query.h"

#include "arrow/convert.h"
#include "expr/expr.h"
#include "file/file.h"
#include "plan/blob_columns.h"
#include "plan/computed_columns.h"
#include "plan/kind.h"
#include "table/blob.h"
#include "table/row_ids.h"
#include "table/schema.h"

pennon_status pennon_dataset_check_formats(pennon_dataset *dataset, pennon_error *error) {
    if (atomic_load_explicit(&dataset->is_readable, memory_order_relaxed)) return PENNON_OK;
    const pn_snapshot *snapshot = dataset->snapshot;
    for (size_t i = 0; i < snapshot->fragment_count; i++) {
        const pn_fragment *fragment = &snapshot->fragments[i];
        for (size_t j = 0; j < fragment->file_count; j++) {
            pn_format format;
            PN_TRY(
                pn_format_of(fragment->files[j].major, fragment->files[j].minor, &format, error));
        }
    }
    atomic_store_explicit(&dataset->is_readable, true, memory_order_relaxed);
    return PENNON_OK;
}

static pn_pin pin_of(const pennon_dataset *dataset) {
    const pn_snapshot *snapshot = dataset->snapshot;
    return (pn_pin){.uri = snapshot->uri,
                    .branch = snapshot->branch,
                    .version = snapshot->version,
                    .digest = snapshot->digest,
                    .schema = &snapshot->schema,
                    .option_count = dataset->storage_option_count,
                    .options = dataset->storage_options,
                    .catalog = dataset->entry ? dataset->entry->catalog : NULL,
                    .table_id = dataset->entry ? dataset->entry->id : (pn_id){0}};
}

pennon_status pn_query_create(pennon_dataset *dataset, const pn_kind *kind, pn_query **out,
                              pennon_error *error) {
    *out = NULL;
    if (dataset) PN_TRY(pennon_dataset_check_formats(dataset, error));
    const size_t own_at = pn_round_up(sizeof **out, _Alignof(max_align_t));
    const size_t state_at = pn_round_up(own_at + kind->own_size, _Alignof(max_align_t));
    pn_query *query = *out = pn_calloc(1, state_at + kind->state_size);
    if (!query) return pn_out_of_memory(error);
    query->refs = 1;
    query->kind = kind;
    query->own = (char *)query + own_at;
    query->state = (char *)query + state_at;
    if (!dataset) return PENNON_OK;
    pn_refs_add(&dataset->refs);
    query->dataset = dataset;
    query->pin = pin_of(dataset);
    return PENNON_OK;
}

pennon_status pn_query_derive(pn_query *query, pennon_dataset *dataset, pn_query **out,
                              pennon_error *error) {
    PN_TRY(pn_query_create(dataset, query->kind, out, error));
    (*out)->lender = pn_query_retain(query);
    if (!dataset) (*out)->pin = query->pin;
    (*out)->request = query->request;
    pn_copy((*out)->own, query->own, query->kind->own_size);
    pn_expr_retain(query->request.filter);
    pn_expr_retain(query->request.postfilter);
    return PENNON_OK;
}

pn_query *pn_query_retain(pn_query *query) {
    pn_refs_add(&query->refs);
    return query;
}

void pn_query_release(pn_query *query) {
    if (!query || !pn_refs_drop(&query->refs)) return;
    if (query->kind->release) query->kind->release(query);
    if (!query->dataset && !query->lender) pennon_catalog_close(query->pin.catalog);
    pn_values_release(query);
    pn_filter_close(query->filter);
    pn_filter_close(query->postfilter);
    pennon_expr_close(query->request.filter);
    pennon_expr_close(query->request.postfilter);
    pn_query_release(query->lender);
    pennon_dataset_close(query->dataset);
    pn_arena_release(&query->arena);
    pn_free(query);
}

pennon_status pn_query_scope(pn_query *query, const pn_field *schema, pn_field *out,
                             pennon_error *error) {
    const pn_type *added = &query->request.added;
    *out = *schema;
    if (added->child_count == 0) return PENNON_OK;
    size_t count = schema->type.child_count;
    pn_field *fields = PN_NEW(&query->arena, pn_field, count + added->child_count);
    if (!fields) return pn_out_of_memory(error);
    pn_copy(fields, schema->type.children, count * sizeof *fields);
    for (size_t i = 0; i < added->child_count; i++) {
        size_t taken = pn_child_named(&schema->type, added->children[i].name, 0);
        if (taken == SIZE_MAX) {
            fields[count++] = added->children[i];
        } else if (schema == query->pin.schema) {
            fields[taken] = added->children[i]; /* it hides the stored column of that name */
        }
    }
    out->type.children = fields;
    out->type.child_count = count;
    return PENNON_OK;
}

pennon_status pn_query_result_scope(pn_query *query, const pn_field *schema, pn_field *out,
                                    pennon_error *error) {
    PN_TRY(pn_query_scope(query, schema, out, error));
    return query->request.loads_blobs ? pn_blob_as_bytes(&query->arena, out, error) : PENNON_OK;
}

/* The postfilter is given its columns out of the splits' output. */
static pennon_status check_postfilter(const pn_query *query, pennon_error *error) {
    const pn_type *stored = &query->projection.stored.type;
    pn_mismatches found = {0};
    for (size_t i = 0; i < query->postfilter->column_count; i++) {
        const pn_field *column = &query->postfilter->columns[i];
        size_t at = pn_child_named(stored, column->name, 0);
        if (at == SIZE_MAX) {
            pn_mismatches_add(&found, &(pn_trail){.field = column}, "is missing");
        } else {
            pn_convert_check(&stored->children[at], column, &found);
        }
    }
    if (pn_mismatches_report(&found, error) == PENNON_OK) return PENNON_OK;
    return pn_unsupported(error, PENNON_REASON_FILTER,
                          "the postfilter cannot be given its columns: %s",
                          error ? error->message : "");
}

pennon_status pn_query_check_columns(const pn_query *query, const pn_field *columns, size_t count,
                                     pennon_error *error) {
    for (size_t i = 0; query->dataset && i < count; i++) {
        PN_TRY(pn_schema_check_readable(&columns[i], error));
        PN_TRY(pn_meta_column_check(query->dataset->snapshot, columns[i].id, error));
    }
    return PENNON_OK;
}

pennon_status pn_query_bind_columns(pn_query *query, const char *const *also, size_t also_count,
                                    pennon_error *error) {
    const pn_request *request = &query->request;
    pn_field scope;
    PN_TRY(pn_query_result_scope(query, query->pin.schema, &scope, error));
    PN_TRY(pn_values_bind(query, &scope, error));
    if (request->postfilter)
        PN_TRY(pn_filter_bind(request->postfilter, &scope, &query->postfilter, error));
    size_t count = query->postfilter ? query->postfilter->column_count : 0;
    pn_field *needed = PN_NEW(&query->arena, pn_field, count + also_count);
    if (!needed) return pn_out_of_memory(error);
    if (count) memcpy(needed, query->postfilter->columns, count * sizeof *needed);
    for (size_t i = 0; i < also_count; i++) needed[count++].name = also[i];
    pn_selection selection = request->selection;
    selection.computed = query->computed;
    PN_TRY(pn_projection_init(&query->projection, &query->arena, &scope, &selection, needed, count,
                              error));
    PN_TRY(pn_blobs_bind(query, error));
    if (query->postfilter) PN_TRY(check_postfilter(query, error));
    query->schema = query->projection.output;
    query->split_schema = &query->schema;
    const pn_type *stored = &query->projection.stored.type;
    return pn_query_check_columns(query, stored->children, stored->child_count, error);
}

pennon_status pn_query_bind(pn_query *query, pennon_error *error) {
    if (query->request.filter) {
        PN_TRY(pn_filter_bind_to_table(query->request.filter, query->pin.schema, &query->filter,
                                       error));
        PN_TRY(pn_query_check_columns(query, query->filter->columns, query->filter->column_count,
                                      error));
    }
    if (query->request.loads_blobs && !pn_kind_has(query->kind, "blobs"))
        return pn_unsupported(
            error, PENNON_REASON_OPTION,
            "a %s does not return the bytes of blobs; ask it for _rowid, and take "
            "those rows",
            pn_kind_title(query->kind));
    PN_TRY(query->kind->bind(query, error));
    if (query->request.values && !query->computed)
        return pn_unsupported(error, PENNON_REASON_OPTION, "a %s has no computed columns",
                              pn_kind_title(query->kind));
    return PENNON_OK;
}

pennon_status pn_query_attach(pn_query *query, pennon_dataset *dataset, pn_query **out,
                              pennon_error *error) {
    const pn_snapshot *snapshot = dataset->snapshot;
    *out = NULL;
    if (snapshot->digest != query->pin.digest)
        return pn_not_found(error,
                            "the table at %s has been replaced since the plan was made: the "
                            "manifest of version %" PRIu64 " has the digest %016" PRIx64
                            ", not %016" PRIx64 "; plan again",
                            snapshot->uri, snapshot->version, snapshot->digest, query->pin.digest);
    if (!pn_type_equal(&snapshot->schema.type, &query->pin.schema->type))
        return pn_invalid(error, "the plan's table_schema is not the schema of version %" PRIu64,
                          snapshot->version);
    pn_query *attached;
    PN_TRY(pn_query_derive(query, dataset, &attached, error));
    pennon_status status = pn_query_bind(attached, error);
    if (status == PENNON_OK) {
        *out = attached;
    } else {
        pn_query_release(attached);
    }
    return status;
}

pennon_status pn_query_source_of(const pn_query *query, size_t column, pn_arena *arena,
                                 const char **out, pennon_error *error) {
    pn_text name = {0};
    pn_projection_print_source(&query->projection, column, &name);
    return pn_text_store(&name, arena, out, error);
}
