#include "plan/request.h"

#include "arrow/convert.h"
#include "arrow/import.h"
#include "arrow/name_index.h"
#include "base/utf8.h"
#include "expr/expr.h"
#include "plan/computed_columns.h"
#include "table/blob.h"
#include "table/column_path.h"
#include "table/contract.h"

pennon_status pn_request_copy_name(pn_arena *arena, const char *name, const char **out,
                                   pennon_error *error) {
    if (!name) return pn_invalid(error, "a column's name is NULL");
    if (!pn_is_utf8(pn_bytes_of(name)))
        return pn_invalid(error, "the name '%s' is not UTF-8", name);
    *out = pn_arena_strdup(arena, name);
    return *out ? PENNON_OK : pn_out_of_memory(error);
}

/* The shape that columns are chosen from and returned in; NULL for the table's own. */
static pennon_status find_shape(pn_query *query, const struct ArrowSchema *given,
                                const pn_field **out, pennon_error *error) {
    const pennon_dataset *dataset = query->dataset;
    *out = dataset->declared;
    if (!given) return PENNON_OK;
    pn_field offered, *shape = PN_NEW(&query->arena, pn_field, 1);
    if (!shape) return pn_out_of_memory(error);
    PN_TRY(pn_import_plain_schema(&query->arena, given, shape, error));
    PN_TRY(pn_blob_describe(&query->arena, shape, error));
    PN_TRY(pn_query_scope(query, dataset->declared ? dataset->declared : query->pin.schema,
                          &offered, error));
    *out = shape;
    return pn_contract_check(dataset->snapshot, &offered, shape, error);
}

static void add_unless_named(const char **names, size_t *count, const char *added) {
    for (size_t i = 0; i < *count; i++) {
        if (strcmp(names[i], added) == 0) return;
    }
    names[(*count)++] = added;
}

static pennon_status name_all(pn_query *query, const pn_field *schema, const char **names,
                              pennon_error *error) {
    const pn_request *request = &query->request;
    for (size_t i = 0; i < schema->type.child_count; i++) {
        const char *name = names[i] = schema->type.children[i].name;
        if (schema != query->pin.schema) continue;
        if (pn_child_named(&request->added, name, 0) != SIZE_MAX)
            return pn_invalid(error,
                              "the table has a column '%s', as the search's result does; "
                              "name the other columns to return",
                              name);
        if (!strpbrk(name, ".`")) continue;
        pn_text quoted = {0};
        pn_column_print(name, &quoted);
        PN_TRY(pn_text_store(&quoted, &query->arena, &names[i], error));
    }
    return PENNON_OK;
}

/* A field that is taken out of its structs keeps a flag that one of them gave it. */
static pennon_status inherit_flag(pn_arena *arena, const pn_column_path *path, const char *key,
                                  pn_field *field, pennon_error *error) {
    size_t level = 0;
    while (level < path->depth && !pn_has_flag(path->fields[level], key)) level++;
    if (level == path->depth || pn_has_flag(field, key)) return PENNON_OK;
    pn_metadata *entries = PN_NEW(arena, pn_metadata, field->metadata_count + 1);
    if (!entries) return pn_out_of_memory(error);
    entries[0] = (pn_metadata){pn_bytes_of(key), pn_bytes_of("true")};
    pn_copy(entries + 1, field->metadata, field->metadata_count++ * sizeof *entries);
    field->metadata = entries;
    return PENNON_OK;
}

/* Finds *name in the shape, and respells it as the shape does, which is how the table does. */
static pennon_status shape_column(pn_arena *arena, const pn_field *shape, size_t index,
                                  const char **name, pn_field *out, pennon_error *error) {
    pn_column_path path;
    PN_TRY(pn_column_find(shape, *name, index, &path, error));
    *out = pn_column_field(&path);
    if (path.depth > 1) out->name = *name;
    PN_TRY(inherit_flag(arena, &path, PN_COERCE_KEY, out, error));
    PN_TRY(inherit_flag(arena, &path, PN_NARROW_KEY, out, error));
    pn_text source = {0};
    pn_text_add(&source, path.fields[0]->name);
    for (size_t i = 1; i < path.depth; i++) pn_column_print(path.fields[i]->name, &source);
    return pn_text_store(&source, arena, name, error);
}

/* A value that only names a column replaces *name, so that it is read as any column is. */
static pennon_status read_value(pn_query *query, size_t column, const char *sql, const char **name,
                                pn_field *out, pennon_error *error) {
    const pennon_status status = pn_value_parse(query, column, sql, out, error);
    PN_TRY(pn_error_add_context(error, status, "the value of column '%s'", *name));
    return pn_value_of(query, column) ? PENNON_OK
                                      : pn_request_copy_name(&query->arena, sql, name, error);
}

static pennon_status shape_columns(pn_query *query, const pn_field *shape, const char **names,
                                   pn_column_options options, pennon_error *error) {
    const size_t count = query->request.selection.column_count;
    pn_field scope, *fields = PN_NEW(&query->arena, pn_field, count + 1);
    if (!fields) return pn_out_of_memory(error);
    PN_TRY(pn_query_result_scope(query, shape, &scope, error));
    if (options.values) PN_TRY(pn_values_create(query, error));
    pn_name_index offered = {&scope.type, .arena = &query->arena};
    for (size_t i = 0; i < count; i++) {
        const char *name = names[i];
        const char *sql = options.values && i < options.column_count ? options.values[i] : NULL;
        if (sql) PN_TRY(read_value(query, i, sql, &names[i], &fields[i], error));
        if (!pn_value_of(query, i))
            PN_TRY(shape_column(&query->arena, &scope, pn_name_index_find(&offered, names[i], i),
                                &names[i], &fields[i], error));
        if (sql) fields[i].name = name;
    }
    fields[count] = *shape;
    fields[count].type = (pn_type){.id = PN_STRUCT, .child_count = count, .children = fields};
    query->request.selection.shape = &fields[count];
    return PENNON_OK;
}

pennon_status pn_request_read_columns(pn_query *query, pn_column_options options,
                                      pennon_error *error) {
    pn_request *request = &query->request;
    request->batch_rows = pn_capped(options.batch_size);
    if (!options.columns && options.column_count)
        return pn_invalid(error, "column_count is set, but columns is NULL");
    if (!options.columns && options.values)
        return pn_invalid(error, "values is set, but columns is NULL");
    if (options.blobs > PENNON_BLOBS_BYTES) return pn_invalid(error, "blobs is not a pennon_blobs");
    request->loads_blobs = options.blobs == PENNON_BLOBS_BYTES;
    const pn_field *shape;
    PN_TRY(find_shape(query, options.schema, &shape, error));
    if (!options.columns && !shape && request->added.child_count == 0) return PENNON_OK;

    const pn_field *all = shape ? shape : query->pin.schema;
    size_t count = options.columns ? options.column_count : all->type.child_count;
    const char **names =
        PN_NEW(&query->arena, const char *, pn_capped(count) + request->added.child_count);
    if (!names) return pn_out_of_memory(error);
    if (!options.columns) PN_TRY(name_all(query, all, names, error));
    for (size_t i = 0; options.columns && i < count; i++)
        PN_TRY(pn_request_copy_name(&query->arena, options.columns[i], &names[i], error));
    for (size_t i = 0; i < request->added.child_count; i++)
        add_unless_named(names, &count, request->added.children[i].name);
    request->selection = (pn_selection){.column_count = count, .columns = names};
    return shape || options.values ? shape_columns(query, all, names, options, error) : PENNON_OK;
}

pennon_status pn_request_parse_filter(const char *sql, const pennon_expr *tree, pennon_expr **out,
                                      pennon_error *error) {
    *out = NULL;
    if (sql && tree) return pn_invalid(error, "give a filter as text or as a tree, not both");
    if (sql) return pennon_expr_parse(sql, out, error);
    *out = pn_expr_retain(tree);
    return PENNON_OK;
}

pennon_status pn_request_read_filter(const char *sql, const pennon_expr *tree,
                                     const pn_field *schema, pennon_expr **out,
                                     pennon_error *error) {
    pennon_expr *given;
    PN_TRY(pn_request_parse_filter(sql, tree, &given, error));
    pennon_status status = given ? pn_expr_resolve(given, schema, out, error) : PENNON_OK;
    pennon_expr_close(given);
    return status;
}
