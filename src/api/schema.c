/* The public calls that take a schema, or look into one. */
#include "arrow/export.h"
#include "arrow/import.h"
#include "arrow/schema_json.h"
#include "table/blob.h"
#include "table/column_path.h"
#include "table/contract.h"
#include "table/dataset.h"

pennon_status pennon_dataset_check(const pennon_dataset *dataset,
                                   const struct ArrowSchema *declared, pennon_error *error) {
    const pn_snapshot *snapshot = dataset->snapshot;
    pn_arena arena = {0};
    pn_field shape;
    pennon_status status = pn_import_plain_schema(&arena, declared, &shape, error);
    if (status == PENNON_OK) status = pn_blob_describe(&arena, &shape, error);
    if (status == PENNON_OK) status = pn_contract_check(snapshot, &snapshot->schema, &shape, error);
    pn_arena_release(&arena);
    return status;
}

pennon_status pennon_dataset_field(const pennon_dataset *dataset, const char *column,
                                   struct ArrowSchema *out, pennon_error *error) {
    out->release = NULL;
    if (!column) return pn_invalid(error, "a column's name is NULL");
    const pn_field *schema = dataset->declared ? dataset->declared : &dataset->snapshot->schema;
    pn_column_path path;
    PN_TRY(pn_column_find(schema, column, 0, &path, error));
    const pn_field field = pn_column_field(&path);
    return pn_export_field(&field, out, error);
}

pennon_status pennon_schema_to_json(const struct ArrowSchema *schema, char **out,
                                    pennon_error *error) {
    *out = NULL;
    pn_arena arena = {0};
    pn_field field;
    pennon_status status = pn_import_schema(&arena, schema, &field, error);
    if (status == PENNON_OK) status = pn_json_finish(pn_schema_to_json(&field), out, error);
    pn_arena_release(&arena);
    return status;
}

pennon_status pennon_schema_from_json(const char *json, size_t size, struct ArrowSchema *out,
                                      pennon_error *error) {
    out->release = NULL;
    pn_arena arena = {0};
    pn_field field;
    json_t *parsed;
    pennon_status status = pn_json_parse(json, size, &parsed, error);
    if (status == PENNON_OK) status = pn_schema_from_json(&arena, parsed, &field, error);
    if (status == PENNON_INVALID_ARGUMENT) pn_error_prefix(error, "the schema is malformed");
    if (status == PENNON_OK) status = pn_export_field(&field, out, error);
    json_decref(parsed);
    pn_arena_release(&arena);
    return status;
}
