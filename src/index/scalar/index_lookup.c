#include "index/scalar/index_lookup.h"

#include "index/trust.h"

/* Finding a row through an index costs about as much as scanning SCANS_PER_MATCH, and testing a
 * lone row as much as scanning SCANS_PER_PICK. A few pages cost little in any table. */
enum { SCANS_PER_MATCH = 16, SCANS_PER_PICK = 1024, LEAST_BUDGET = 8192, MOST_BUDGET = 16 << 20 };

typedef enum answer { UNANSWERED, NARROWED, EXACT } answer;

static const pn_index_kind BY_PREFERENCE[] = {PN_INDEX_LABEL_LIST,   PN_INDEX_BITMAP,
                                              PN_INDEX_BTREE,        PN_INDEX_ZONEMAP,
                                              PN_INDEX_BLOOM_FILTER, PN_INDEX_NGRAM};

pennon_status pn_index_lookup_init(pn_index_lookup *lookup, const pn_snapshot *snapshot,
                                   const pn_index_list *list, const pn_filter *filter,
                                   pn_workspace *work, pennon_error *error) {
    *lookup = (pn_index_lookup){.probe = {snapshot, list, work, .error = error}};
    pn_scalar_probe *probe = &lookup->probe;
    probe->chosen.memory = probe->passed.memory = probe->positions.memory = work->memory;
    probe->is_asked = PN_NEW(&lookup->arena, bool, snapshot->fragment_count);
    probe->found = PN_NEW(&lookup->arena, pn_row_set, snapshot->fragment_count);
    lookup->answers = PN_NEW(&lookup->arena, uint8_t, snapshot->fragment_count);
    lookup->notes = PN_NEW(&lookup->arena, pn_index_note, list->count);
    if (!probe->is_asked || !probe->found || !lookup->answers || !lookup->notes)
        return pn_out_of_memory(error);
    return pn_evaluator_create(filter, work->memory, &probe->evaluator, error);
}

void pn_index_lookup_release(pn_index_lookup *lookup) {
    pn_evaluator_close(lookup->probe.evaluator);
    pn_buffer_release(&lookup->probe.chosen);
    pn_buffer_release(&lookup->probe.passed);
    pn_buffer_release(&lookup->probe.positions);
    pn_arena_release(&lookup->arena);
}

bool pn_index_serves(const pn_index *index, const pn_question *question, bool labels) {
    const pn_scalar_kind *kind = pn_scalar_kind_of(index->kind);
    return kind && (index->kind == PN_INDEX_LABEL_LIST) == labels && index->field_count == 1 &&
           index->field_ids[0] == question->field_id && (!kind->serves || kind->serves(question));
}

/* Says which fragments the segment is asked about, and returns what scanning them would cost. */
static uint64_t choose_fragments(pn_index_lookup *lookup, const pn_remainder *rows) {
    pn_scalar_probe *probe = &lookup->probe;
    uint64_t cost = 0;
    for (size_t place = 0; place < probe->snapshot->fragment_count; place++) {
        const pn_row_set *left = &rows->sets[place];
        probe->is_asked[place] = left->extent != PN_NO_ROWS &&
                                 lookup->answers[place] == UNANSWERED &&
                                 pn_bit(probe->segment->covered, place);
        if (!probe->is_asked[place]) continue;
        uint64_t all = probe->snapshot->fragments[place].rows;
        cost +=
            left->bits ? pn_min(all, pn_bitmap_count(left->bits, 0, all) * SCANS_PER_PICK) : all;
    }
    return cost;
}

/* Some writers keep a row's old key beside its new one when they bring an index up to date. That
 * takes a row that kept its name through an update: a stable id, or its address where the column
 * was written again, into a later file of its fragment. Early writers carry such keys through
 * compaction, after which nothing shows where they are; for labels, so do some that cannot be told
 * from today's. */
static bool may_be_stale(const pn_scalar_probe *probe, const pn_fragment *fragment) {
    if (probe->segment->stores_ids || probe->may_have_old_keys ||
        probe->segment->kind == PN_INDEX_LABEL_LIST)
        return true;
    return pn_column_is_in_later_file(
        fragment, pn_snapshot_field(probe->snapshot, probe->question->field_id));
}

/* What a loose kind leaves, the next index may narrow further. */
static void take_answers(pn_index_lookup *lookup, const pn_scalar_kind *kind, bool has_answered,
                         pn_remainder *rows) {
    pn_scalar_probe *probe = &lookup->probe;
    for (size_t place = 0; place < probe->snapshot->fragment_count; place++) {
        const pn_fragment *fragment = &probe->snapshot->fragments[place];
        if (probe->is_asked[place] && has_answered) {
            pn_row_set_intersect(&rows->sets[place], &probe->found[place], fragment->rows);
            if (!kind->is_loose)
                lookup->answers[place] = may_be_stale(probe, fragment) ? NARROWED : EXACT;
        } else if (probe->is_asked[place]) {
            pn_row_set_reset(&probe->found[place], PN_NO_ROWS);
        }
    }
}

static pennon_status ask_segment(pn_index_lookup *lookup, const pn_scalar_kind *kind,
                                 pn_index_note *note, pn_remainder *rows) {
    pn_scalar_probe *probe = &lookup->probe;
    uint64_t scan_cost = probe->segment->obstacle ? 0 : choose_fragments(lookup, rows);
    if (scan_cost == 0) return PENNON_OK;
    probe->budget = pn_min(pn_max(scan_cost / SCANS_PER_MATCH, LEAST_BUDGET), MOST_BUDGET);
    pennon_status status = pn_scalar_probe_run(probe, kind);
    bool has_answered = status == PENNON_OK && !probe->has_declined;
    take_answers(lookup, kind, has_answered, rows);
    lookup->has_used_index |= has_answered;
    if (status == PENNON_OK && note->use != PN_INDEX_USED)
        note->use = has_answered ? PN_INDEX_USED : PN_INDEX_DEARER;
    if (!pn_is_index_trouble(status)) return status;
    note->trouble = pn_arena_strdup(&lookup->arena, probe->error->message);
    return note->trouble ? PENNON_OK : pn_out_of_memory(probe->error);
}

static pennon_status prepare_condition(pn_index_lookup *lookup, pn_question *question) {
    pn_scalar_probe *probe = &lookup->probe;
    pn_array null;
    pennon_status status = pn_array_init(&null, question->type, probe->work->memory, probe->error);
    if (status == PENNON_OK) status = pn_array_append_nulls(&null, 1, probe->error);
    if (status == PENNON_OK) status = pn_scalar_probe_test(probe, &null, &probe->passed);
    pn_array_release(&null);
    PN_TRY(status);
    question->null_passes = pn_bit(probe->passed.data, 0);
    return pn_bounds_test_create(question->condition, question->negated, &lookup->arena,
                                 &question->bounds, probe->error);
}

pennon_status pn_index_lookup_ask(pn_index_lookup *lookup, pn_question *question,
                                  pn_remainder *rows) {
    pn_scalar_probe *probe = &lookup->probe;
    const size_t fragment_count = probe->snapshot->fragment_count;
    probe->question = question;
    if (!question->labels) PN_TRY(prepare_condition(lookup, question));
    memset(lookup->answers, UNANSWERED, fragment_count);
    for (size_t turn = 0; turn < PN_COUNT(BY_PREFERENCE); turn++) {
        for (size_t i = 0; i < probe->list->count; i++) {
            const pn_index *index = &probe->list->indexes[i];
            if (index->kind != BY_PREFERENCE[turn] ||
                !pn_index_serves(index, question, question->labels != NULL))
                continue;
            for (size_t j = 0; j < index->segment_count; j++) {
                probe->segment = &index->segments[j];
                PN_TRY(
                    ask_segment(lookup, pn_scalar_kind_of(index->kind), &lookup->notes[i], rows));
            }
        }
    }
    for (size_t place = 0; place < fragment_count; place++)
        rows->is_loose[place] |= lookup->answers[place] != EXACT;
    return PENNON_OK;
}
