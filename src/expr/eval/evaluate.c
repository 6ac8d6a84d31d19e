/* Evaluating each kind of term. */
#include "arrow/select.h"
#include "expr/eval/evaluator.h"

static pennon_status may_go_on(const pn_evaluator *e) {
    return e->check ? e->check(e->check_user, e->error) : PENNON_OK;
}

/* The needed rows, and no bit beyond the last row. */
static pennon_status copy_needed(const pn_evaluator *e, const uint64_t *needed, pn_buffer *bitmap) {
    PN_TRY(pn_size_bitmap(e, bitmap));
    uint64_t *words = pn_words_of(bitmap);
    for (size_t i = 0; i < pn_word_count(e); i++) words[i] = needed ? needed[i] : UINT64_MAX;
    words[pn_word_count(e) - 1] &= UINT64_MAX >> (-e->length % 64);
    return PENNON_OK;
}

pennon_status pn_add_nulls(const pn_evaluator *e, pn_array *array, const pn_array *other) {
    if (!pn_array_has_nulls(other)) return PENNON_OK;
    PN_TRY(pn_array_allow_nulls(array, e->error));
    pn_bitmap_and(array->validity.data, other->validity.data, e->length);
    return PENNON_OK;
}

/* Sizes the slot's boolean result, without nulls. */
static pennon_status start_truths(const pn_evaluator *e, pn_slot *s, const pn_array **out) {
    s->truths.length = e->length;
    s->truths.validity.size = 0;
    *out = &s->truths;
    return pn_size_bitmap(e, &s->truths.values);
}

/* The slot's result is, for each row, the one of its chosen values that its list says. */
static pennon_status pick_chosen(pn_evaluator *e, const pn_term *term, pn_slot *s,
                                 const pn_array **out) {
    PN_TRY(pn_start_array(e, &s->result, &term->type));
    *out = &s->result.array;
    const pn_rows picks = {0, e->length, (const uint32_t *)s->list.data};
    return pn_count_bytes(e, &s->result,
                          pn_array_append(&s->result.array, &s->chosen.array, picks, e->error));
}

/* The first of the chosen values is a null, which is where every row starts. */
static pennon_status start_choosing(pn_evaluator *e, const pn_term *term, pn_slot *s) {
    PN_TRY(pn_start_array(e, &s->chosen, &term->type));
    PN_TRY(pn_array_append_nulls(&s->chosen.array, 1, e->error));
    s->list.size = 0;
    return pn_buffer_append_zeros(&s->list, e->length * sizeof(uint32_t), e->error);
}

static pennon_status evaluate_constant(pn_evaluator *e, const pn_term *term, pn_demand r,
                                       const pn_array **out) {
    pn_slot *s = r.slot;
    if (term->type.id != PN_BOOL) {
        PN_TRY(start_choosing(e, term, s));
        PN_TRY(pn_value_append(&s->chosen.array, &term->type, &term->value, e->error));
        for (size_t i = 0; i < e->length; i++)
            ((uint32_t *)s->list.data)[i] = !r.needed || pn_bit((const uint8_t *)r.needed, i);
        return pick_chosen(e, term, s, out);
    }
    bool is_null = term->value.kind == PN_VALUE_NULL;
    PN_TRY(start_truths(e, s, out));
    memset(s->truths.values.data, !is_null && term->value.truth ? 0xff : 0, s->truths.values.size);
    if (!is_null) return PENNON_OK;
    return pn_buffer_append_zeros(&s->truths.validity, s->truths.values.size, e->error);
}

pennon_status pn_find_column(pn_evaluator *e, const pn_term *term, pn_slot *s,
                             const pn_array **out) {
    *out = term->kind == PN_TERM_PARAMETER ? e->columns[term->position] : e->substitute;
    if (*out) return PENNON_OK;
    const pn_array *array = e->columns[term->path->position];
    pn_array *nulls = &s->truths;
    if (term->path_length > 1) PN_TRY(start_truths(e, s, out));
    for (size_t i = 1; i < term->path_length; i++) {
        PN_TRY(pn_add_nulls(e, nulls, array));
        array = &array->children[term->path[i].position];
    }
    *out = array;
    if (term->path_length == 1 || !pn_array_has_nulls(nulls)) return PENNON_OK;
    PN_TRY(pn_add_nulls(e, nulls, array));
    s->view = *array;
    s->view.validity = nulls->validity;
    *out = &s->view;
    return PENNON_OK;
}

/* The keys of a dictionary array as picks from its values, of which there is at least one. */
static pennon_status list_keys(const pn_evaluator *e, const pn_array *keys, pn_slot *s,
                               pn_rows *out) {
    PN_TRY(pn_buffer_reset(&s->list, e->length * sizeof(uint32_t), e->error));
    uint32_t *picks = (uint32_t *)s->list.data;
    const size_t size = keys->dictionary->values.length;
    for (size_t i = 0; i < e->length; i++) {
        uint64_t key = pn_uint_at(keys->values.data, keys->width, i);
        picks[i] = key < size ? (uint32_t)key : 0;
    }
    *out = (pn_rows){0, e->length, picks};
    return PENNON_OK;
}

static pennon_status expand_dictionary(pn_evaluator *e, const pn_term *term, pn_slot *s,
                                       const pn_array **array) {
    const pn_array *keys = *array, *values = &keys->dictionary->values;
    pn_array *plain = &s->result.array;
    *array = plain;
    PN_TRY(pn_start_array(e, &s->result, &term->type));
    plain->limit = INT32_MAX; /* windows would not make it smaller */
    if (values->length == 0) return pn_array_append_nulls(plain, e->length, e->error);
    pn_rows picks;
    PN_TRY(list_keys(e, keys, s, &picks));
    PN_TRY(pn_array_append(plain, values, picks, e->error));
    return pn_add_nulls(e, plain, keys);
}

static pennon_status test_dictionary(pn_evaluator *e, const pn_term *term, const pn_array *keys,
                                     pn_slot *s) {
    const pn_array *values = &keys->dictionary->values;
    pn_rows picks;
    PN_TRY(list_keys(e, keys, s, &picks));
    PN_TRY(pn_buffer_reset(&s->marked, pn_bitmap_size(values->length), e->error));
    term->test(term, values, s->marked.data);
    pn_bitmap_gather(s->truths.values.data, 0, s->marked.data, picks);
    if (!pn_array_has_nulls(values)) return PENNON_OK;
    return pn_array_mark_nulls(&s->truths, values->validity.data, picks, e->error);
}

static pennon_status evaluate_test(pn_evaluator *e, const pn_term *term, pn_demand r,
                                   const pn_array **out) {
    const pn_term *subject = term->args[0];
    const pn_array *values;
    if (subject->kind == PN_TERM_COLUMN) {
        PN_TRY(pn_find_column(e, subject, r.slot + 1, &values));
    } else {
        PN_TRY(pn_evaluate(e, subject, (pn_demand){r.slot + 1, r.needed, PN_EVERY_VALUE}, &values));
    }
    PN_TRY(start_truths(e, r.slot, out));
    size_t entries = values->dictionary ? values->dictionary->values.length : 0;
    if (entries > 0 && entries <= e->length) {
        PN_TRY(test_dictionary(e, term, values, r.slot));
    } else {
        if (values->dictionary) PN_TRY(expand_dictionary(e, subject, r.slot + 1, &values));
        term->test(term, values, r.slot->truths.values.data);
    }
    return pn_add_nulls(e, &r.slot->truths, values);
}

/* NOT, IS NULL and IS TRUE. */
static pennon_status evaluate_unary(pn_evaluator *e, const pn_term *term, pn_demand r,
                                    const pn_array **out) {
    pn_demand inner = {r.slot + 1, r.needed,
                       term->kind == PN_TERM_IS_TRUE ? PN_ONLY_TRUE : PN_EVERY_VALUE};
    if (term->kind == PN_TERM_NOT && r.interest != PN_EVERY_VALUE)
        inner.interest = r.interest == PN_ONLY_TRUE ? PN_ONLY_FALSE : PN_ONLY_TRUE;
    const pn_array *operand;
    PN_TRY(pn_evaluate(e, term->args[0], inner, &operand));
    PN_TRY(start_truths(e, r.slot, out));
    uint64_t *truths = pn_words_of(&r.slot->truths.values);
    const uint64_t *values = pn_words_of(&operand->values);
    for (size_t i = 0; i < pn_word_count(e); i++) {
        truths[i] = term->kind == PN_TERM_NOT       ? ~values[i]
                    : term->kind == PN_TERM_IS_TRUE ? values[i] & pn_valid_word(operand, i)
                                                    : ~pn_valid_word(operand, i);
    }
    return term->kind == PN_TERM_NOT ? pn_add_nulls(e, &r.slot->truths, operand) : PENNON_OK;
}

/* A row stays open until an operand decides it: a false for AND, a true for OR. */
static pennon_status evaluate_connective(pn_evaluator *e, const pn_term *term, pn_demand r,
                                         const pn_array **out) {
    pn_slot *s = r.slot;
    const uint64_t undecided = term->kind == PN_TERM_AND ? UINT64_MAX : 0;
    const bool null_decides =
        r.interest == (term->kind == PN_TERM_AND ? PN_ONLY_TRUE : PN_ONLY_FALSE);
    const size_t words = pn_word_count(e);
    PN_TRY(start_truths(e, s, out));
    PN_TRY(copy_needed(e, r.needed, &s->open));
    PN_TRY(pn_size_bitmap(e, &s->truths.validity));
    uint64_t *open = pn_words_of(&s->open), *valid = pn_words_of(&s->truths.validity), any_open = 1;
    memset(valid, 0xff, words * sizeof *valid);

    for (size_t arg = 0; arg < term->count && any_open; arg++) {
        const pn_array *operand;
        PN_TRY(pn_evaluate(e, term->args[arg], (pn_demand){s + 1, open, r.interest}, &operand));
        const uint64_t *values = pn_words_of(&operand->values);
        any_open = 0;
        for (size_t i = 0; i < words; i++) {
            uint64_t known = pn_valid_word(operand, i), neutral = ~(values[i] ^ undecided);
            open[i] &= null_decides ? neutral & known : neutral | ~known;
            valid[i] &= known;
            any_open |= open[i];
        }
    }
    for (size_t i = 0; i < words; i++) {
        pn_words_of(&s->truths.values)[i] = ~(open[i] ^ undecided);
        valid[i] |= ~open[i];
    }
    return PENNON_OK;
}

/* Gives the marked rows the value of `branch`, and closes them. With `skip_nulls`, rows where that
 * is null stay open. */
static pennon_status take_branch(pn_evaluator *e, const pn_term *branch, pn_slot *s,
                                 bool skip_nulls) {
    if (pn_bitmap_count(s->marked.data, 0, e->length) == 0) return PENNON_OK;
    if (skip_nulls && pn_term_holds(branch, PN_VALUE_NULL)) return PENNON_OK;
    const pn_array *values = NULL;
    if (!pn_term_is_constant(branch))
        PN_TRY(pn_evaluate(e, branch, (pn_demand){s + 1, pn_words_of(&s->marked), PN_EVERY_VALUE},
                           &values));
    if (values && skip_nulls && pn_array_has_nulls(values))
        pn_bitmap_and(s->marked.data, values->validity.data, e->length);
    pn_bitmap_and_not(s->open.data, s->marked.data, e->length);

    pn_buffer *list = &s[1].list; /* no result lies in it */
    PN_TRY(pn_buffer_reset(list, e->length * sizeof(uint32_t), e->error));
    uint32_t *rows = (uint32_t *)list->data, *picks = (uint32_t *)s->list.data;
    size_t count = pn_bitmap_positions(s->marked.data, e->length, rows);
    for (size_t i = 0; i < count; i++)
        picks[rows[i]] = (uint32_t)(s->chosen.array.length + (values ? i : 0));
    pn_typed_array *chosen = &s->chosen;
    if (!values) return pn_value_append(&chosen->array, chosen->type, &branch->value, e->error);
    return pn_count_bytes(e, chosen,
                          pn_values_append(&chosen->array, chosen->type, values, &branch->type,
                                           (pn_rows){0, count, rows}, e->error));
}

/* CASE and COALESCE. */
static pennon_status evaluate_choice(pn_evaluator *e, const pn_term *term, pn_demand r,
                                     const pn_array **out) {
    pn_slot *s = r.slot;
    PN_TRY(copy_needed(e, r.needed, &s->open));
    PN_TRY(start_choosing(e, term, s));
    for (size_t arg = 0; arg < term->count; arg++) {
        PN_TRY(copy_needed(e, pn_words_of(&s->open), &s->marked));
        if (term->kind == PN_TERM_CASE && arg + 1 < term->count) {
            const pn_array *when;
            PN_TRY(pn_evaluate(e, term->args[arg++],
                               (pn_demand){s + 1, pn_words_of(&s->open), PN_ONLY_TRUE}, &when));
            for (size_t i = 0; i < pn_word_count(e); i++)
                pn_words_of(&s->marked)[i] &=
                    pn_words_of(&when->values)[i] & pn_valid_word(when, i);
        }
        PN_TRY(take_branch(e, term->args[arg], s, term->kind == PN_TERM_COALESCE));
    }
    return pick_chosen(e, term, s, out);
}

static pennon_status evaluate_call(pn_evaluator *e, const pn_term *term, pn_demand r,
                                   const pn_array **out) {
    pn_slot *s = r.slot, *next = s + 1;
    PN_TRY(pn_buffer_reset(&s->list, term->count * sizeof(void *), e->error));
    const pn_array **args = (const pn_array **)s->list.data;
    for (size_t i = 0; i < term->count; i++) {
        args[i] = NULL;
        if (!pn_term_is_constant(term->args[i]))
            PN_TRY(pn_evaluate(e, term->args[i], (pn_demand){next++, r.needed, PN_EVERY_VALUE},
                               &args[i]));
    }
    PN_TRY(pn_start_array(e, &s->result, &term->type));
    *out = &s->result.array;
    const pn_call_batch batch = {term,        args,     e->length,    (const uint8_t *)r.needed,
                                 &e->scratch, e->check, e->check_user};
    return pn_count_bytes(e, &s->result, pn_call_run(&batch, &s->result.array, e->error));
}

pennon_status pn_evaluate(pn_evaluator *e, const pn_term *term, pn_demand r, const pn_array **out) {
    PN_TRY(may_go_on(e));
    switch (term->kind) {
    case PN_TERM_CONSTANT: return evaluate_constant(e, term, r, out);
    case PN_TERM_PARAMETER:
    case PN_TERM_COLUMN:
        PN_TRY(pn_find_column(e, term, r.slot, out));
        return (*out)->dictionary ? expand_dictionary(e, term, r.slot, out) : PENNON_OK;
    case PN_TERM_AND:
    case PN_TERM_OR: return evaluate_connective(e, term, r, out);
    case PN_TERM_CASE:
    case PN_TERM_COALESCE: return evaluate_choice(e, term, r, out);
    case PN_TERM_TRANSFORM: return pn_evaluate_transform(e, term, r, out);
    case PN_TERM_TEST: return evaluate_test(e, term, r, out);
    case PN_TERM_CALL: return evaluate_call(e, term, r, out);
    default: return evaluate_unary(e, term, r, out);
    }
}
