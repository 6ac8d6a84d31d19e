#include "plan/labels.h"

#include <stdio.h>
#include <stdlib.h>

#include "arrow/import.h"
#include "plan/descriptor.h"

/* Computed at the first use. */
pennon_status pennon_plan_scan_id(const pennon_plan *plan, uint64_t *out, pennon_error *error) {
    atomic_uint_fast64_t *kept = &((pennon_plan *)plan)->scan_id;
    *out = atomic_load(kept);
    if (*out) return PENNON_OK;
    const pn_splits *splits;
    PN_TRY(pn_plan_splits(plan, &splits, error));
    PN_TRY(pn_descriptor_scan_id(plan->query, splits, out, error));
    atomic_store(kept, *out);
    return PENNON_OK;
}

static pennon_split_label print_label(uint64_t scan_id, uint64_t split) {
    pennon_split_label label;
    (void)snprintf(label.text, sizeof label.text, "%016" PRIx64 "/%" PRIu64, scan_id, split);
    return label;
}

/* A worker may change the JSON in ways that keep the rows, so the id that it states comes first. */
pennon_status pennon_plan_split_label(const pennon_plan *plan, uint64_t split,
                                      pennon_split_label *out, pennon_error *error) {
    const pn_splits *splits;
    PN_TRY(pn_plan_splits(plan, &splits, error));
    PN_TRY(pn_splits_check_index(splits, split, error));
    uint64_t scan_id = splits->stated_scan_id;
    if (!scan_id) PN_TRY(pennon_plan_scan_id(plan, &scan_id, error));
    *out = print_label(scan_id, split);
    return PENNON_OK;
}

pennon_status pn_label_schema(const pennon_plan *plan, uint64_t split, const pn_field *schema,
                              pn_arena *arena, pn_field *out, pennon_error *error) {
    pennon_split_label label;
    PN_TRY(pennon_plan_split_label(plan, split, &label, error));
    const char *text = pn_arena_strdup(arena, label.text);
    pn_metadata *entries = PN_NEW(arena, pn_metadata, schema->metadata_count + 1);
    if (!text || !entries) return pn_out_of_memory(error);
    const pn_metadata ours = {pn_bytes_of(PENNON_SPLIT_KEY), pn_bytes_of(text)};
    size_t count = 0;
    for (size_t i = 0; i < schema->metadata_count; i++) {
        if (!pn_bytes_equal(schema->metadata[i].key, ours.key))
            entries[count++] = schema->metadata[i];
    }
    entries[count++] = ours;
    *out = *schema;
    out->metadata = entries;
    out->metadata_count = count;
    return PENNON_OK;
}

typedef struct matcher {
    const pennon_plan *plan;
    const pn_splits *splits;
    struct ArrowArrayStream *inputs;
    const pennon_finish_options *options;
    pn_arena *arena;
    struct ArrowArrayStream **by_split;
} matcher;

static const char *name_of(const matcher *m, const struct ArrowArrayStream *input) {
    const size_t place = (size_t)(input - m->inputs);
    const char *name = m->options->names ? m->options->names[place]
                                         : pn_arena_format(m->arena, "output %zu", place);
    return name ? name : "an output";
}

/* *out is NULL if the schema has none. */
static pennon_status read_label(const matcher *m, struct ArrowArrayStream *input, const char **out,
                                pennon_error *error) {
    if (!input->release) return pn_invalid(error, "the stream has been released");
    struct ArrowSchema given = {0};
    PN_TRY(pn_import_check(input, input->get_schema(input, &given), error));
    pn_arena scratch = {0};
    pn_field schema = {0};
    pennon_status status = pn_import_plain_schema(&scratch, &given, &schema, error);
    given.release(&given);
    pn_bytes label =
        status == PENNON_OK ? pn_field_metadata(&schema, PENNON_SPLIT_KEY) : (pn_bytes){0};
    *out = label.data ? pn_arena_copy(m->arena, label.data, label.size) : NULL;
    pn_arena_release(&scratch);
    return label.data && !*out ? pn_out_of_memory(error) : status;
}

/* Sets *split to the splits' count if the label is not one of this plan's. */
static pennon_status find_split(const matcher *m, const char *label, uint64_t *split,
                                pennon_error *error) {
    const char *slash = strchr(label, '/');
    *split = pn_min(slash ? strtoull(slash + 1, NULL, 10) : UINT64_MAX, m->splits->count);
    if (strcmp(label, print_label(m->splits->stated_scan_id, *split).text) == 0) return PENNON_OK;
    uint64_t scan_id;
    PN_TRY(pennon_plan_scan_id(m->plan, &scan_id, error));
    if (strcmp(label, print_label(scan_id, *split).text) != 0) *split = m->splits->count;
    return PENNON_OK;
}

static pennon_status identify(const matcher *m, struct ArrowArrayStream *input, uint64_t *split,
                              pennon_error *error) {
    const char *name = name_of(m, input), *own;
    const char *stated = m->options->labels ? m->options->labels[input - m->inputs] : NULL;
    pennon_status status = read_label(m, input, &own, error);
    PN_TRY(pn_error_add_context(error, status, "%s", name));
    *split = 0;
    if (!own && !stated && m->splits->count == 1) return PENNON_OK;
    if (!own && !stated)
        return pn_invalid(error,
                          "%s does not say which split it is from, as its schema has lost the "
                          "metadata '" PENNON_SPLIT_KEY "'; keep that, or name each output's split",
                          name);
    PN_TRY(find_split(m, own ? own : stated, split, error));
    if (*split == m->splits->count)
        return pn_invalid(
            error, "%s is the output of another plan; run this plan's splits, or finish that one",
            name);
    uint64_t stated_split = *split;
    if (own && stated) PN_TRY(find_split(m, stated, &stated_split, error));
    if (stated_split == *split) return PENNON_OK;
    return pn_invalid(error, "%s is from split %" PRIu64 ", but is given as another", name, *split);
}

static pennon_status check_complete(const matcher *m, pennon_error *error) {
    size_t missing = 0, first = 0;
    for (size_t split = m->splits->count; split-- > 0;) {
        if (m->by_split[split]) continue;
        missing++;
        first = split;
    }
    if (missing == 0 || m->options->is_partial) return PENNON_OK;
    return pn_invalid(error,
                      "%zu of the plan's %zu splits %s no output here; add that of split %zu%s",
                      missing, m->splits->count, missing == 1 ? "has" : "have", first,
                      missing == 1 ? "" : ", and the others");
}

pennon_status pn_match_outputs(const pennon_plan *plan, struct ArrowArrayStream *inputs,
                               size_t count, const pennon_finish_options *options, pn_arena *arena,
                               struct ArrowArrayStream ***out, pennon_error *error) {
    matcher m = {plan, .inputs = inputs, .options = options, .arena = arena};
    PN_TRY(pn_plan_splits(plan, &m.splits, error));
    *out = m.by_split = PN_NEW(arena, struct ArrowArrayStream *, m.splits->count);
    if (!m.by_split) return pn_out_of_memory(error);
    for (size_t i = 0; i < count; i++) {
        uint64_t split;
        PN_TRY(identify(&m, &inputs[i], &split, error));
        if (m.by_split[split])
            return pn_invalid(
                error, "both %s and %s stand for split %" PRIu64 "; give each split's output once",
                name_of(&m, m.by_split[split]), name_of(&m, &inputs[i]), split);
        m.by_split[split] = &inputs[i];
    }
    return check_complete(&m, error);
}
