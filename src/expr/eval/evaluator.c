#include "expr/eval/evaluator.h"

#include "arrow/select.h"

/* An array has these bytes for each row of a batch, however few are needed. No window would save
 * them, so they are not counted. */
enum { USUAL = 9, WIDEST = 32 };

static void set_limit(pn_array *array, size_t bytes) {
    array->limit = bytes;
    for (size_t i = 0; i < array->child_count; i++) set_limit(&array->children[i], bytes);
}

static void release_array(pn_evaluator *e, pn_typed_array *typed) {
    e->bytes -= typed->bytes;
    pn_array_release(&typed->array);
    *typed = (pn_typed_array){0};
}

pennon_status pn_start_array(pn_evaluator *e, pn_typed_array *typed, const pn_type *type) {
    if (typed->type && pn_type_equal(typed->type, type)) {
        pn_array_clear(&typed->array);
    } else {
        release_array(e, typed);
        PN_TRY(pn_array_init(&typed->array, type, e->memory, e->error));
        typed->type = type;
    }
    set_limit(&typed->array,
              (e->is_single_row ? PN_MOST_MADE_FOR_ROW : PN_MOST_MADE) + WIDEST * e->batch_rows);
    return PENNON_OK;
}

pennon_status pn_count_bytes(pn_evaluator *e, pn_typed_array *typed, pennon_status status) {
    e->bytes -= typed->bytes;
    const size_t bytes = pn_array_bytes(&typed->array);
    e->bytes += typed->bytes = bytes - pn_min(bytes, USUAL * e->batch_rows);
    if (status == PENNON_OK &&
        e->bytes > (e->is_single_row ? PN_MOST_MADE_FOR_ROW_IN_ALL : PN_MOST_MADE_IN_ALL))
        status = pn_batch_full(e->error);
    if (!e->is_single_row || !pn_is_batch_full(status, e->error)) return status;
    return pn_unsupported(e->error, PENNON_REASON_LIMIT,
                          "the values that are computed for one row are too large: the limit is "
                          "512 MiB for each, and 1 GiB for all");
}

static void release_arrays(pn_evaluator *e) {
    for (pn_slot *s = e->slots; s < e->slots + e->slot_count; s++) {
        release_array(e, &s->result);
        release_array(e, &s->chosen);
    }
}

static pennon_status evaluate_rows(pn_evaluator *e, const pn_term *term, pn_interest wanted,
                                   pn_rows rows, const pn_array **out) {
    if (e->bytes > PN_MOST_MADE) release_arrays(e); /* or else they would count against this run */
    e->is_single_row = rows.count == 1;
    e->batch_rows = e->length;
    pn_demand r = {e->slots, NULL, wanted};
    if (rows.count < e->length) {
        e->window.size = 0;
        PN_TRY(pn_buffer_append_zeros(&e->window, pn_word_count(e) * sizeof(uint64_t), e->error));
        pn_bitmap_fill(e->window.data, rows.first, rows.count, true);
        r.needed = pn_words_of(&e->window);
    }
    return pn_evaluate(e, term, r, out);
}

/* Evaluates the rows after *window, as many as fit, and makes them the window. */
static pennon_status next_window(pn_evaluator *e, const pn_term *term, pn_interest wanted,
                                 pn_rows *window, const pn_array **out) {
    window->first += window->count;
    window->count = pn_min(e->window_rows, e->length - window->first);
    pennon_status status = evaluate_rows(e, term, wanted, *window, out);
    while (pn_retry_with_half(status, e->error, &window->count)) {
        e->window_rows = window->count;
        status = evaluate_rows(e, term, wanted, *window, out);
    }
    if (e->bytes < PN_MOST_MADE / 4) e->window_rows = pn_times(e->window_rows, 2);
    return status;
}

static pennon_status run(pn_evaluator *e, const pn_term *condition, bool negated, size_t length,
                         uint8_t *passed, pennon_error *error) {
    if (length == 0) return PENNON_OK;
    e->length = length;
    e->error = error;
    pn_array *own = &e->slots->truths;
    for (pn_rows window = {0}; window.first + window.count < length;) {
        const pn_array *truths;
        PN_TRY(next_window(e, condition, negated ? PN_ONLY_FALSE : PN_ONLY_TRUE, &window, &truths));
        PN_TRY(pn_size_bitmap(e, &own->values));
        uint64_t *words = pn_words_of(&own->values); /* which may be those of `truths` */
        for (size_t i = 0; i < pn_word_count(e); i++)
            words[i] =
                (pn_words_of(&truths->values)[i] ^ -(uint64_t)negated) & pn_valid_word(truths, i);
        pn_bitmap_copy(passed, window.first, own->values.data, window.first, window.count);
    }
    passed[pn_bitmap_size(length) - 1] &= 0xff >> (-length % 8);
    return PENNON_OK;
}

pennon_status pn_evaluator_append(pn_evaluator *e, const pn_term *term, bool as_stored,
                                  const pn_array *const *columns, size_t length, pn_array *out,
                                  pennon_error *error) {
    e->columns = columns;
    e->substitute = NULL;
    e->length = length;
    e->error = error;
    const pn_array *values;
    if (as_stored && length) {
        PN_TRY(pn_find_column(e, term, e->slots, &values));
        return pn_array_append(out, values, pn_rows_range(0, length), error);
    }
    for (pn_rows window = {0}; window.first + window.count < length;) {
        PN_TRY(next_window(e, term, PN_EVERY_VALUE, &window, &values));
        PN_TRY(pn_values_append(out, &term->type, values, &term->type, window, error));
    }
    return PENNON_OK;
}

const pn_bound_filter *pn_evaluator_filter(const pn_evaluator *evaluator) {
    return evaluator->bound;
}

pennon_status pn_evaluator_run(pn_evaluator *evaluator, size_t step, const pn_array *const *columns,
                               size_t length, uint8_t *passed, pennon_error *error) {
    evaluator->columns = columns;
    evaluator->substitute = NULL;
    return run(evaluator, evaluator->bound->conditions[step], false, length, passed, error);
}

pennon_status pn_evaluator_run_on(pn_evaluator *evaluator, const pn_term *condition, bool negated,
                                  const pn_array *values, uint8_t *passed, pennon_error *error) {
    evaluator->substitute = values;
    return run(evaluator, condition, negated, values->length, passed, error);
}

pennon_status pn_evaluator_create(const pn_filter *filter, pn_memory *memory, pn_evaluator **out,
                                  pennon_error *error) {
    *out = NULL;
    const pn_bound_filter *bound = (const pn_bound_filter *)filter;
    pn_evaluator *e = pn_calloc(1, sizeof *e + bound->slots * sizeof(pn_slot));
    if (!e) return pn_out_of_memory(error);
    e->bound = bound;
    e->slot_count = bound->slots;
    e->window_rows = SIZE_MAX;
    e->memory = e->window.memory = memory;
    pn_row_scratch_init(&e->scratch, memory);
    for (pn_slot *s = e->slots; s < e->slots + e->slot_count; s++) {
        s->open.memory = s->marked.memory = s->list.memory = memory;
        pennon_status status = pn_array_init(&s->truths, &(pn_type){.id = PN_BOOL}, memory, error);
        if (status == PENNON_OK) continue;
        pn_evaluator_close(e);
        return status;
    }
    *out = e;
    return PENNON_OK;
}

void pn_evaluator_set_check(pn_evaluator *evaluator, pn_check_fn check, void *user) {
    evaluator->check = check;
    evaluator->check_user = user;
}

void pn_evaluator_close(pn_evaluator *evaluator) {
    if (!evaluator) return;
    for (pn_slot *s = evaluator->slots; s < evaluator->slots + evaluator->slot_count; s++) {
        pn_array_release(&s->truths);
        pn_buffer_release(&s->open);
        pn_buffer_release(&s->marked);
        pn_buffer_release(&s->list);
    }
    release_arrays(evaluator);
    pn_buffer_release(&evaluator->window);
    pn_row_scratch_release(&evaluator->scratch);
    pn_free(evaluator);
}
