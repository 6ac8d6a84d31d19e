#include "index/summary.h"

#include "index/scalar/agreement.h"
#include "index/scalar/index_lookup.h"
#include "index/text/segment.h"
#include "index/vector/choice.h"
#include "table/column_path.h"

static const char *name_columns(const pn_snapshot *snapshot, const pn_index *index,
                                pn_arena *arena) {
    pn_text all = {0};
    for (size_t i = 0; i < index->field_count; i++) {
        pn_column_path path = {0};
        if (!pn_column_find_id(&snapshot->schema, index->field_ids[i], &path)) continue;
        pn_text name = {0};
        for (size_t j = 0; j < path.depth; j++) pn_column_print(path.fields[j]->name, &name);
        pn_text_format(&all, "%s%s", all.size ? ", " : "", pn_text_view(&name));
        all.failed |= name.failed;
        pn_text_release(&name);
    }
    const char *names = all.failed ? NULL : pn_arena_strdup(arena, pn_text_view(&all));
    pn_text_release(&all);
    return names;
}

static pennon_status keep_text(pn_arena *arena, const char *text, const char **out,
                               pennon_error *error) {
    if (!text) return PENNON_OK;
    *out = pn_arena_strdup(arena, text);
    return *out ? PENNON_OK : pn_out_of_memory(error);
}

static pennon_status inspect_model(const pn_snapshot *snapshot, const pn_index *index,
                                   const pn_segment *segment, pn_arena *arena,
                                   pn_index_summary *out, const char **problem,
                                   pennon_error *error) {
    pn_workspace work;
    pn_workspace_init(&work, snapshot->context->memory);
    pn_vector_model *model;
    pennon_error failure;
    pennon_status status =
        pn_vector_model_load(snapshot, segment, pn_snapshot_field(snapshot, index->field_ids[0]),
                             &work, &model, &failure);
    pn_workspace_release(&work);
    if (status == PENNON_CORRUPT || status == PENNON_NOT_FOUND)
        return keep_text(arena, failure.message, problem, error);
    if (status != PENNON_OK) return pn_fail(error, status, "%s", failure.message);
    if (model->has_metric) out->metric = pn_metric_name(model->metric);
    status = keep_text(arena, model->type, &out->type, error);
    if (status == PENNON_OK) status = keep_text(arena, model->obstacle, problem, error);
    pn_vector_model_release(model);
    return status;
}

static pennon_status inspect_entries(const pn_snapshot *snapshot, const pn_index_list *list,
                                     const pn_index *index, const pn_segment *segment,
                                     pn_arena *arena, const char **problem, pennon_error *error) {
    pn_workspace work;
    pn_workspace_init(&work, snapshot->context->memory);
    pennon_error failure;
    pn_text_outline *outline = NULL;
    pennon_status status = segment->kind == PN_INDEX_INVERTED
                               ? pn_text_outline_load(snapshot, segment, &work, &outline, &failure)
                               : pn_segment_vet(snapshot, list, index, segment, &work, &failure);
    pn_cached_release((pn_cached *)outline);
    pn_workspace_release(&work);
    if (pn_is_index_trouble(status)) return keep_text(arena, failure.message, problem, error);
    return status == PENNON_OK ? status : pn_fail(error, status, "%s", failure.message);
}

pennon_status pn_index_summarise(const pn_snapshot *snapshot, const pn_index_list *list,
                                 const pn_index *index, pn_arena *arena, pn_index_summary *out,
                                 pennon_error *error) {
    *out = (pn_index_summary){.type = index->type, .columns = name_columns(snapshot, index, arena)};
    if (!out->columns) return pn_out_of_memory(error);
    for (size_t i = 0; i < index->segment_count; i++) {
        const pn_segment *segment = &index->segments[i];
        const char *problem = segment->obstacle;
        pn_metric metric;
        if (pn_segment_metric(segment, &metric)) out->metric = pn_metric_name(metric);
        /* An index that was never trained has no files. */
        if (segment->covered_rows && pn_may_be_vector_index(snapshot, index, segment)) {
            PN_TRY(inspect_model(snapshot, index, segment, arena, out, &problem, error));
        } else if (segment->covered_rows && !problem) {
            PN_TRY(inspect_entries(snapshot, list, index, segment, arena, &problem, error));
        }
        out->rows += segment->covered_rows;
        out->is_usable |= !problem;
        if (!out->problem) out->problem = problem;
    }
    return PENNON_OK;
}
