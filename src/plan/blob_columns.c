#include "plan/blob_columns.h"

#include "exec/operators/operator.h"
#include "table/blob.h"
#include "table/row_ids.h"

/* `field` is a deep copy, so its children may be changed. */
static void describe_again(const pn_snapshot *snapshot, pn_field *field) {
    if (pn_is_blob(field)) {
        *field = *pn_snapshot_field(snapshot, field->id);
        return;
    }
    for (size_t i = 0; i < field->type.child_count; i++)
        describe_again(snapshot, (pn_field *)&field->type.children[i]);
}

pennon_status pn_blobs_bind(pn_query *query, pennon_error *error) {
    const pn_field *loaded = &query->projection.stored;
    if (!query->request.loads_blobs || !query->dataset || !pn_is_or_holds_blob(loaded))
        return PENNON_OK;
    const size_t count = loaded->type.child_count;
    pn_field *fields = PN_NEW(&query->arena, pn_field, count + 1);
    pn_projection *described = PN_NEW(&query->arena, pn_projection, 1);
    if (!fields || !described) return pn_out_of_memory(error);
    for (size_t i = 0; i < count; i++) {
        PN_TRY(pn_field_copy(&query->arena, &loaded->type.children[i], &fields[i], error));
        describe_again(pn_query_snapshot(query), &fields[i]);
    }
    fields[count] = *pn_meta_column("_rowaddr");
    described->stored = *loaded;
    described->stored.type.children = fields;
    described->stored.type.child_count = count + 1;
    described->output = described->stored;
    query->described = described;
    return PENNON_OK;
}

pennon_status pn_query_load_blobs(const pn_query *query, pn_run *run, pn_producer **chain,
                                  pennon_error *error) {
    if (!query->described) return PENNON_OK;
    PN_TRY(pn_load_blobs_add(run, pn_query_snapshot(query), &query->described->output.type, chain,
                             error));
    return pn_filter_project_add(run, NULL, &query->projection, chain, error);
}
