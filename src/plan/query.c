#include "plan/query.h"

#include "arrow/convert.h"
#include "compute/prune.h"
#include "expr/expr.h"
#include "file/file.h"
#include "table/deletions.h"
#include "table/row_ids.h"
#include "table/schema.h"

const char *pn_kind_name(pn_kind kind) {
    static const char *const names[] = {"scan", "take", "nearest"};
    return names[kind];
}

static pennon_status check_formats(pennon_dataset *dataset, pennon_error *error) {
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

pennon_status pn_query_create(pennon_dataset *dataset, pn_kind kind, pn_query **out,
                              pennon_error *error) {
    *out = NULL;
    if (dataset) PN_TRY(check_formats(dataset, error));
    pn_query *query = *out = pn_calloc(1, sizeof *query);
    if (!query) return pn_out_of_memory(error);
    query->refs = 1;
    query->request = (pn_request){.kind = kind, .limit = PN_NO_LIMIT};
    if (!dataset) return PENNON_OK;
    const pn_snapshot *snapshot = dataset->snapshot;
    pn_refs_add(&dataset->refs);
    query->dataset = dataset;
    query->pin = (pn_pin){.uri = snapshot->uri,
                          .branch = snapshot->branch,
                          .version = snapshot->version,
                          .digest = snapshot->digest,
                          .schema = &snapshot->schema,
                          .option_count = dataset->storage_option_count,
                          .options = dataset->storage_options};
    if (dataset->entry) {
        query->pin.catalog = dataset->entry->catalog;
        query->pin.table_id = dataset->entry->id;
    }
    return PENNON_OK;
}

pn_query *pn_query_retain(pn_query *query) {
    pn_refs_add(&query->refs);
    return query;
}

void pn_query_release(pn_query *query) {
    if (!query || !pn_refs_drop(&query->refs)) return;
    pn_vector_choice_release(&query->index);
    if (!query->dataset) pennon_catalog_close(query->pin.catalog);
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
    static const pn_field ADDED[] = {
        {.name = PN_DISTANCE, .id = PN_NO_FIELD_ID - 1, .nullable = true, .type.id = PN_FLOAT32},
        {.name = PN_QUERY_INDEX, .id = PN_NO_FIELD_ID - 2, .type.id = PN_INT32},
    };
    size_t count = schema->type.child_count;
    pn_field *fields = PN_NEW(&query->arena, pn_field, count + PN_COUNT(ADDED));
    if (!fields) return pn_out_of_memory(error);
    pn_copy(fields, schema->type.children, count * sizeof *fields);
    for (size_t i = 0; i <= query->request.has_query_index; i++) {
        size_t taken = pn_child_named(&schema->type, ADDED[i].name, 0);
        if (taken == SIZE_MAX) {
            fields[count++] = ADDED[i];
        } else if (schema == query->pin.schema) {
            fields[taken] = ADDED[i]; /* it hides the stored column of that name */
        }
    }
    *out = *schema;
    out->type.children = fields;
    out->type.child_count = count;
    return PENNON_OK;
}

static pennon_status bind_index(pn_query *query, const pn_field *column, pennon_error *error) {
    pn_request *request = &query->request;
    const pn_vector_request wish = {column, request->metric != NULL, query->metric,
                                    request->is_exact, request->index_name};
    pennon_status status = pn_vector_choose(query->dataset->snapshot, &wish, &query->index, error);
    PN_TRY(pn_error_add_context(error, status, "choosing an index (an exact search needs none)"));
    query->metric = query->index.metric;
    if (query->index.count) {
        request->index_name = query->index.index->name;
        request->index_type = query->index.segments->model->type;
    } else if (request->index_name) {
        return pn_invalid(error, "the plan names the index '%s', which cannot serve its search",
                          request->index_name);
    }
    return PENNON_OK;
}

static pennon_status bind_vectors(pn_query *query, pennon_error *error) {
    const pn_request *request = &query->request;
    pn_column_path path;
    pn_needs needs;
    pn_type pruned;
    PN_TRY(pn_column_find(query->pin.schema, request->vector_column, 0, &path, error));
    const pn_field *column = path.fields[path.depth - 1];
    if (column->type.id == PN_STRUCT)
        return pn_invalid(error,
                          "column '%s' is a struct, not vectors; name a field, as in '%s.%s'",
                          column->name, request->vector_column,
                          column->type.child_count ? column->type.children[0].name : "field");
    PN_TRY(pn_needs_init(&needs, &query->arena, 1, error));
    PN_TRY(pn_needs_add(&needs, &path, NULL, error));
    PN_TRY(pn_needs_prune(&needs, &pruned, error));
    query->vectors = pruned.children[0];
    PN_TRY(
        pn_metric_for(&query->vectors, request->metric, request->dimension, &query->metric, error));
    return query->dataset ? bind_index(query, column, error) : PENNON_OK;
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

static pennon_status bind_search(pn_query *query, pennon_error *error) {
    const pn_request *request = &query->request;
    pn_field scope;
    PN_TRY(bind_vectors(query, error));
    PN_TRY(pn_query_scope(query, query->pin.schema, &scope, error));
    if (request->postfilter)
        PN_TRY(pn_filter_bind(request->postfilter, &scope, &query->postfilter, error));

    size_t count = query->postfilter ? query->postfilter->column_count : 0;
    pn_field *also = PN_NEW(&query->arena, pn_field, count + 3);
    if (!also) return pn_out_of_memory(error);
    if (count) memcpy(also, query->postfilter->columns, count * sizeof *also);
    also[count++].name = PN_DISTANCE;
    if (request->has_query_index) also[count++].name = PN_QUERY_INDEX;
    also[count++].name = PN_TIE_BREAKER;
    PN_TRY(pn_projection_init(&query->projection, &query->arena, &scope, &request->selection, also,
                              count, error));
    return query->postfilter ? check_postfilter(query, error) : PENNON_OK;
}

/* Row ids are looked up when the take runs, since that may read files. */
static pennon_status check_positions(const pn_query *query, pennon_error *error) {
    const pn_request *request = &query->request;
    if (!query->dataset || request->by_row_id) return PENNON_OK;
    const pn_snapshot *snapshot = query->dataset->snapshot;
    for (size_t i = 0; i < request->row_count; i++) {
        pn_address none;
        if (request->rows[i] >= snapshot->live_rows)
            return pn_locate_positions(snapshot, &request->rows[i], 1, NULL, &none, error);
    }
    return PENNON_OK;
}

static pennon_status check_columns(const pn_query *query, const pn_field *columns, size_t count,
                                   pennon_error *error) {
    for (size_t i = 0; query->dataset && i < count; i++) {
        PN_TRY(pn_schema_check_readable(&columns[i], error));
        PN_TRY(pn_meta_column_check(query->dataset->snapshot, columns[i].id, error));
    }
    return PENNON_OK;
}

pennon_status pn_query_bind(pn_query *query, pennon_error *error) {
    const pn_request *request = &query->request;
    if (request->filter) {
        PN_TRY(pn_filter_bind(request->filter, query->pin.schema, &query->filter, error));
        PN_TRY(check_columns(query, query->filter->columns, query->filter->column_count, error));
    }
    if (request->kind == PN_NEAREST) {
        PN_TRY(bind_search(query, error));
    } else {
        PN_TRY(check_positions(query, error));
        PN_TRY(pn_projection_init(&query->projection, &query->arena, query->pin.schema,
                                  &request->selection, NULL, 0, error));
    }
    const pn_type *stored = &query->projection.stored.type;
    return check_columns(query, stored->children, stored->child_count, error);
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
    PN_TRY(pn_query_create(dataset, query->request.kind, &attached, error));
    attached->lender = pn_query_retain(query);
    attached->request = query->request;
    pn_expr_retain(query->request.filter);
    pn_expr_retain(query->request.postfilter);
    pennon_status status = pn_query_bind(attached, error);
    if (status == PENNON_OK) {
        *out = attached;
    } else {
        pn_query_release(attached);
    }
    return status;
}

void pn_query_print_vectors(const pn_query *query, pn_text *out) {
    for (const pn_field *field = &query->vectors;; field = &field->type.children[0]) {
        pn_column_print(field->name, out);
        if (field->type.id != PN_STRUCT) return;
    }
}
