#include "index/vector/choice.h"

#include "base/wire/protobuf.h"
#include "index/vector/messages.h"

typedef struct chooser {
    const pn_snapshot *snapshot;
    pn_vector_request wanted;
    pn_workspace work;
    pn_vector_choice *out;
    const pn_index *silent; /* one whose metric could not be found */
} chooser;

/* A message that lacks one means l2. */
bool pn_segment_metric(const pn_segment *segment, pn_metric *out) {
    pn_proto_field at[PN_VECTOR_DETAILS_METRIC + 1];
    if (segment->kind != PN_INDEX_VECTOR || segment->details.size == 0 ||
        !pn_proto_fields(segment->details, at, PN_COUNT(at)) ||
        at[PN_VECTOR_DETAILS_METRIC].value > PN_HAMMING)
        return false;
    *out = (pn_metric)at[PN_VECTOR_DETAILS_METRIC].value;
    return true;
}

/* The first releases recorded no kind. */
bool pn_may_be_vector_index(const pn_snapshot *snapshot, const pn_index *index,
                            const pn_segment *segment) {
    const pn_field *column =
        index->field_count ? pn_snapshot_field(snapshot, index->field_ids[0]) : NULL;
    return column && (segment->kind == PN_INDEX_VECTOR ||
                      (column->type.id == PN_FIXED_LIST && strcmp(index->type, "UNKNOWN") == 0));
}

static void adopt_metric(chooser *self, pn_metric metric) {
    pn_metric checked;
    if (self->wanted.has_metric ||
        pn_metric_for(self->wanted.column, pn_metric_name(metric), 0, &checked, NULL) != PENNON_OK)
        return;
    self->wanted.has_metric = true;
    self->out->metric = metric;
}

static void note_skipped(chooser *self, const pn_index *index, const pn_segment *segment,
                         const char *why, const char *detail) {
    if (self->wanted.is_exact) return;
    pn_text_format(&self->out->skipped, "%s (%s)", index->name, index->type);
    if (index->segment_count > 1)
        pn_text_format(&self->out->skipped, ", segment %s", segment->uuid);
    pn_text_format(&self->out->skipped, ": %s%s\n", why, detail);
}

static pennon_status consider(chooser *self, const pn_index *index, const pn_segment *segment,
                              pennon_error *error) {
    pn_vector_choice *out = self->out;
    pn_metric metric = out->metric;
    if (pn_segment_metric(segment, &metric)) adopt_metric(self, metric);
    if (self->wanted.is_exact && self->wanted.has_metric) return PENNON_OK;
    const char *obstacle = segment->obstacle;
    if (!obstacle && segment->covered_rows == 0) obstacle = "it covers no row of this version";
    if (obstacle &&
        (self->wanted.has_metric || !pn_may_be_vector_index(self->snapshot, index, segment))) {
        note_skipped(self, index, segment, obstacle, "");
        return PENNON_OK;
    }
    pn_vector_model *model;
    pennon_status status = pn_vector_model_load(self->snapshot, segment, self->wanted.column,
                                                &self->work, &model, error);
    if (status == PENNON_NOT_FOUND && segment->covered_rows == 0) { /* it was never trained */
        note_skipped(self, index, segment, obstacle, "");
        return PENNON_OK;
    }
    PN_TRY(status);
    if (model->has_metric) adopt_metric(self, model->metric);
    if (!model->has_metric) self->silent = index;
    if (model->obstacle) obstacle = model->obstacle;
    if (obstacle) {
        note_skipped(self, index, segment, obstacle, "");
    } else if (model->metric != out->metric) {
        note_skipped(self, index, segment, "its metric is ", pn_metric_name(model->metric));
    } else if (!self->wanted.is_exact) {
        out->segments[out->count++] = (pn_chosen_segment){segment, model};
        return PENNON_OK;
    }
    pn_vector_model_release(model);
    return PENNON_OK;
}

static bool is_candidate(const pn_vector_request *wanted, const pn_index *index) {
    return (index->kind == PN_INDEX_VECTOR || index->kind == PN_INDEX_OTHER) &&
           index->field_count && index->field_ids[0] == wanted->column->id &&
           (!wanted->name || strcmp(wanted->name, index->name) == 0);
}

static uint64_t rows_of(const pn_chosen_segment *segments, size_t count) {
    uint64_t rows = 0;
    for (size_t i = 0; i < count; i++) rows += segments[i].segment->covered_rows;
    return rows;
}

/* The segments of the best index so far come first, `kept` of them, and then those of `index`. The
 * one that covers more rows stays. */
static void keep_better(pn_vector_choice *out, size_t kept, const pn_index *index) {
    pn_chosen_segment *added = out->segments + kept;
    size_t count = out->count - kept;
    bool is_better = rows_of(added, count) > rows_of(out->segments, kept);
    for (size_t i = 0; i < (is_better ? kept : count); i++)
        pn_vector_model_release((is_better ? out->segments : added)[i].model);
    out->count = is_better ? count : kept;
    if (!is_better) return;
    memmove(out->segments, added, count * sizeof *added);
    out->index = index;
}

static pennon_status choose(chooser *self, pennon_error *error) {
    pn_vector_choice *out = self->out;
    size_t most = 0;
    for (size_t i = 0; i < out->list->count; i++) most += out->list->indexes[i].segment_count;
    out->segments = pn_calloc(most, sizeof *out->segments);
    if (!out->segments) return pn_out_of_memory(error);
    for (size_t i = 0; i < out->list->count; i++) {
        const pn_index *index = &out->list->indexes[i];
        if (!is_candidate(&self->wanted, index)) continue;
        size_t kept = out->count;
        for (size_t j = 0; j < index->segment_count; j++)
            PN_TRY(consider(self, index, &index->segments[j], error));
        keep_better(out, kept, index);
    }
    if (self->silent && !self->wanted.has_metric)
        return pn_unsupported(error, PENNON_REASON_ENCODING,
                              "the index '%s' sets the column's metric, but in a way that is not "
                              "read; name the metric",
                              self->silent->name);
    return out->skipped.failed ? pn_out_of_memory(error) : PENNON_OK;
}

pennon_status pn_vector_choose(const pn_snapshot *snapshot, const pn_vector_request *wanted,
                               pn_vector_choice *out, pennon_error *error) {
    *out = (pn_vector_choice){.metric = wanted->metric};
    if (wanted->is_exact && wanted->has_metric) return PENNON_OK;
    PN_TRY(pn_index_list_load(snapshot, NULL, &out->list, error));
    if (!out->list) return PENNON_OK;
    chooser self = {.snapshot = snapshot, .wanted = *wanted, .out = out};
    pn_workspace_init(&self.work, snapshot->context->memory);
    pennon_status status = choose(&self, error);
    pn_workspace_release(&self.work);
    return status;
}

void pn_vector_choice_release(pn_vector_choice *choice) {
    for (size_t i = 0; i < choice->count; i++) pn_vector_model_release(choice->segments[i].model);
    pn_free(choice->segments);
    pn_text_release(&choice->skipped);
    pn_index_list_release(choice->list);
}

uint64_t pn_vector_choice_rows(const pn_vector_choice *choice) {
    return rows_of(choice->segments, choice->count);
}

bool pn_vector_choice_covers(const pn_vector_choice *choice, const pn_snapshot *snapshot,
                             const pn_fragment *fragment) {
    for (size_t i = 0; i < choice->count; i++) {
        if (pn_segment_covers(choice->segments[i].segment, snapshot, fragment)) return true;
    }
    return false;
}
