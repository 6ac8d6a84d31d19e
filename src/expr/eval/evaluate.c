/* Running terms over a batch of rows.
 *
 * A term is given a slot for its result and its scratch space, and passes the following slots to
 * its arguments. Memory therefore grows with a filter's depth, not its length, and is reused from
 * batch to batch. It is also told which rows are needed: the others raise no error, and hold
 * arbitrary values in the result. */
#include "arrow/select.h"
#include "expr/bind/term.h"

/* An array that is rebuilt only when its type changes. */
typedef struct typed_array {
    pn_array array;
    const pn_type *type;
} typed_array;

typedef struct slot {
    pn_array truths;    /* the result, if it is boolean */
    typed_array result; /* or of another type */
    pn_array view;      /* or a field, with borrowed buffers */
    typed_array chosen; /* of CASE and COALESCE: the values of each branch in turn */
    pn_buffer open;     /* bitmaps of rows */
    pn_buffer marked;
    pn_buffer list; /* picks, or a call's arguments */
} slot;

struct pn_evaluator {
    const pn_bound_filter *bound;
    pn_memory *memory;
    pn_row_scratch scratch;
    pn_check_fn check; /* may be NULL */
    void *check_user;
    const pn_array *const *columns; /* these four are those of the present run */
    const pn_array *substitute;     /* stands for every column, unless it is NULL */
    size_t length;
    pennon_error *error;
    size_t slot_count;
    slot slots[];
};

/* What the caller tells apart. Where it treats null as it does false, AND need not go on after a
 * null, and likewise for true and OR. */
typedef enum interest { EVERY_VALUE, ONLY_TRUE, ONLY_FALSE } interest;

typedef struct request {
    slot *slot;
    const uint64_t *needed; /* NULL for every row */
    interest interest;
} request;

static pennon_status evaluate(pn_evaluator *e, const pn_term *term, request r,
                              const pn_array **out);

static pennon_status may_go_on(const pn_evaluator *e) {
    return e->check ? e->check(e->check_user, e->error) : PENNON_OK;
}

/* Bitmaps are worked on in whole words, for which every buffer's slack has room. */
static size_t word_count(const pn_evaluator *e) { return pn_div_up(e->length, 64); }
static uint64_t *words_of(const pn_buffer *buffer) { return (uint64_t *)buffer->data; }

static uint64_t valid_word(const pn_array *array, size_t i) {
    return pn_array_has_nulls(array) ? words_of(&array->validity)[i] : UINT64_MAX;
}

static pennon_status size_bitmap(const pn_evaluator *e, pn_buffer *bitmap) {
    return pn_buffer_reset(bitmap, pn_bitmap_size(e->length), e->error);
}

/* The needed rows, and no bit beyond the last row. */
static pennon_status copy_needed(const pn_evaluator *e, const uint64_t *needed, pn_buffer *bitmap) {
    PN_TRY(size_bitmap(e, bitmap));
    uint64_t *words = words_of(bitmap);
    for (size_t i = 0; i < word_count(e); i++) words[i] = needed ? needed[i] : UINT64_MAX;
    words[word_count(e) - 1] &= UINT64_MAX >> (-e->length % 64);
    return PENNON_OK;
}

/* Makes null the rows of an array of ours that are null in `other`. */
static pennon_status add_nulls(const pn_evaluator *e, pn_array *array, const pn_array *other) {
    if (!pn_array_has_nulls(other)) return PENNON_OK;
    PN_TRY(pn_array_allow_nulls(array, e->error));
    pn_bitmap_and(array->validity.data, other->validity.data, e->length);
    return PENNON_OK;
}

/* Sizes the slot's boolean result, without nulls. */
static pennon_status start_truths(const pn_evaluator *e, slot *s, const pn_array **out) {
    s->truths.length = e->length;
    s->truths.validity.size = 0;
    *out = &s->truths;
    return size_bitmap(e, &s->truths.values);
}

static pennon_status start_array(const pn_evaluator *e, typed_array *typed, const pn_type *type) {
    if (typed->type && pn_type_equal(typed->type, type)) {
        pn_array_clear(&typed->array);
        return PENNON_OK;
    }
    typed->type = NULL;
    pn_array_release(&typed->array);
    PN_TRY(pn_array_init(&typed->array, type, e->memory, e->error));
    typed->type = type;
    return PENNON_OK;
}

/* Only conditions are evaluated as constants; other terms look at the value. */
static pennon_status evaluate_constant(pn_evaluator *e, const pn_term *term, slot *s,
                                       const pn_array **out) {
    bool is_null = term->value.kind == PN_VALUE_NULL;
    PN_TRY(start_truths(e, s, out));
    memset(s->truths.values.data, !is_null && term->value.truth ? 0xff : 0, s->truths.values.size);
    if (!is_null) return PENNON_OK;
    return pn_buffer_append_zeros(&s->truths.validity, s->truths.values.size, e->error);
}

/* The array at a column's path, which may be a dictionary. A field of a null struct is null. */
static pennon_status find_column(pn_evaluator *e, const pn_term *term, slot *s,
                                 const pn_array **out) {
    *out = e->substitute;
    if (*out) return PENNON_OK;
    const pn_array *array = e->columns[term->path->position];
    pn_array *nulls = &s->truths;
    if (term->path_length > 1) PN_TRY(start_truths(e, s, out));
    for (size_t i = 1; i < term->path_length; i++) {
        PN_TRY(add_nulls(e, nulls, array));
        array = &array->children[term->path[i].position];
    }
    *out = array;
    if (term->path_length == 1 || !pn_array_has_nulls(nulls)) return PENNON_OK;
    PN_TRY(add_nulls(e, nulls, array));
    s->view = *array;
    s->view.validity = nulls->validity;
    *out = &s->view;
    return PENNON_OK;
}

/* The keys of a dictionary array as picks from its values, of which there is at least one. */
static pennon_status list_keys(const pn_evaluator *e, const pn_array *keys, slot *s, pn_rows *out) {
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

static pennon_status expand_dictionary(pn_evaluator *e, const pn_term *term, slot *s,
                                       const pn_array **array) {
    const pn_array *keys = *array, *values = &keys->dictionary->values;
    pn_array *plain = &s->result.array;
    *array = plain;
    PN_TRY(start_array(e, &s->result, &term->type));
    if (values->length == 0) return pn_array_append_nulls(plain, e->length, e->error);
    pn_rows picks;
    PN_TRY(list_keys(e, keys, s, &picks));
    PN_TRY(pn_array_append(plain, values, picks, e->error));
    return add_nulls(e, plain, keys);
}

static pennon_status test_dictionary(pn_evaluator *e, const pn_term *term, const pn_array *keys,
                                     slot *s) {
    const pn_array *values = &keys->dictionary->values;
    pn_rows picks;
    PN_TRY(list_keys(e, keys, s, &picks));
    PN_TRY(pn_buffer_reset(&s->marked, pn_bitmap_size(values->length), e->error));
    term->test(term, values, s->marked.data);
    pn_bitmap_gather(s->truths.values.data, 0, s->marked.data, picks);
    if (!pn_array_has_nulls(values)) return PENNON_OK;
    return pn_array_mark_nulls(&s->truths, values->validity.data, picks, e->error);
}

static pennon_status evaluate_test(pn_evaluator *e, const pn_term *term, request r,
                                   const pn_array **out) {
    const pn_term *subject = term->args[0];
    const pn_array *values;
    if (subject->kind == PN_TERM_COLUMN) {
        PN_TRY(find_column(e, subject, r.slot + 1, &values));
    } else {
        PN_TRY(evaluate(e, subject, (request){r.slot + 1, r.needed, EVERY_VALUE}, &values));
    }
    PN_TRY(start_truths(e, r.slot, out));
    size_t entries = values->dictionary ? values->dictionary->values.length : 0;
    if (entries > 0 && entries <= e->length) {
        PN_TRY(test_dictionary(e, term, values, r.slot));
    } else {
        if (values->dictionary) PN_TRY(expand_dictionary(e, subject, r.slot + 1, &values));
        term->test(term, values, r.slot->truths.values.data);
    }
    return add_nulls(e, &r.slot->truths, values);
}

/* NOT, IS NULL and IS TRUE. */
static pennon_status evaluate_unary(pn_evaluator *e, const pn_term *term, request r,
                                    const pn_array **out) {
    request inner = {r.slot + 1, r.needed, term->kind == PN_TERM_IS_TRUE ? ONLY_TRUE : EVERY_VALUE};
    if (term->kind == PN_TERM_NOT && r.interest != EVERY_VALUE)
        inner.interest = r.interest == ONLY_TRUE ? ONLY_FALSE : ONLY_TRUE;
    const pn_array *operand;
    PN_TRY(evaluate(e, term->args[0], inner, &operand));
    PN_TRY(start_truths(e, r.slot, out));
    uint64_t *truths = words_of(&r.slot->truths.values);
    const uint64_t *values = words_of(&operand->values);
    for (size_t i = 0; i < word_count(e); i++) {
        truths[i] = term->kind == PN_TERM_NOT       ? ~values[i]
                    : term->kind == PN_TERM_IS_TRUE ? values[i] & valid_word(operand, i)
                                                    : ~valid_word(operand, i);
    }
    return term->kind == PN_TERM_NOT ? add_nulls(e, &r.slot->truths, operand) : PENNON_OK;
}

/* A row stays open until an operand decides it: a false for AND, a true for OR. */
static pennon_status evaluate_connective(pn_evaluator *e, const pn_term *term, request r,
                                         const pn_array **out) {
    slot *s = r.slot;
    const uint64_t undecided = term->kind == PN_TERM_AND ? UINT64_MAX : 0;
    const bool null_decides = r.interest == (term->kind == PN_TERM_AND ? ONLY_TRUE : ONLY_FALSE);
    const size_t words = word_count(e);
    PN_TRY(start_truths(e, s, out));
    PN_TRY(copy_needed(e, r.needed, &s->open));
    PN_TRY(size_bitmap(e, &s->truths.validity));
    uint64_t *open = words_of(&s->open), *valid = words_of(&s->truths.validity), any_open = 1;
    memset(valid, 0xff, words * sizeof *valid);

    for (size_t arg = 0; arg < term->count && any_open; arg++) {
        const pn_array *operand;
        PN_TRY(evaluate(e, term->args[arg], (request){s + 1, open, r.interest}, &operand));
        const uint64_t *values = words_of(&operand->values);
        any_open = 0;
        for (size_t i = 0; i < words; i++) {
            uint64_t known = valid_word(operand, i), neutral = ~(values[i] ^ undecided);
            open[i] &= null_decides ? neutral & known : neutral | ~known;
            valid[i] &= known;
            any_open |= open[i];
        }
    }
    for (size_t i = 0; i < words; i++) {
        words_of(&s->truths.values)[i] = ~(open[i] ^ undecided);
        valid[i] |= ~open[i];
    }
    return PENNON_OK;
}

/* Appends `rows` of a branch's values to those chosen, as the type of the whole. */
static pennon_status append_chosen(pn_evaluator *e, typed_array *chosen, const pn_array *values,
                                   const pn_type *type, pn_rows rows) {
    if (type->child_count == 0 && pn_type_equal(type, chosen->type))
        return pn_array_append(&chosen->array, values, rows, e->error);
    for (size_t i = 0; i < rows.count; i++) {
        pn_value value = pn_value_at(values, type, pn_rows_at(rows, i));
        PN_TRY(pn_value_append(&chosen->array, chosen->type, &value, e->error));
    }
    return PENNON_OK;
}

/* Gives the marked rows the value of `branch`, and closes them. With `skip_nulls`, rows where that
 * is null stay open. */
static pennon_status take_branch(pn_evaluator *e, const pn_term *branch, slot *s, bool skip_nulls) {
    if (pn_bitmap_count(s->marked.data, 0, e->length) == 0) return PENNON_OK;
    if (skip_nulls && pn_term_holds(branch, PN_VALUE_NULL)) return PENNON_OK;
    const pn_array *values = NULL;
    if (!pn_term_is_constant(branch))
        PN_TRY(evaluate(e, branch, (request){s + 1, words_of(&s->marked), EVERY_VALUE}, &values));
    if (values && skip_nulls && pn_array_has_nulls(values))
        pn_bitmap_and(s->marked.data, values->validity.data, e->length);
    pn_bitmap_and_not(s->open.data, s->marked.data, e->length);

    pn_buffer *list = &s[1].list; /* no result lies in it */
    PN_TRY(pn_buffer_reset(list, e->length * sizeof(uint32_t), e->error));
    uint32_t *rows = (uint32_t *)list->data, *picks = (uint32_t *)s->list.data;
    size_t count = pn_bitmap_positions(s->marked.data, e->length, rows);
    for (size_t i = 0; i < count; i++)
        picks[rows[i]] = (uint32_t)(s->chosen.array.length + (values ? i : 0));
    if (!values) return pn_value_append(&s->chosen.array, s->chosen.type, &branch->value, e->error);
    return append_chosen(e, &s->chosen, values, &branch->type, (pn_rows){0, count, rows});
}

/* CASE and COALESCE. Each row picks one of the chosen values, the first of which is a null. */
static pennon_status evaluate_choice(pn_evaluator *e, const pn_term *term, request r,
                                     const pn_array **out) {
    slot *s = r.slot;
    PN_TRY(copy_needed(e, r.needed, &s->open));
    PN_TRY(start_array(e, &s->chosen, &term->type));
    PN_TRY(pn_array_append_nulls(&s->chosen.array, 1, e->error));
    s->list.size = 0;
    PN_TRY(pn_buffer_append_zeros(&s->list, e->length * sizeof(uint32_t), e->error));

    for (size_t arg = 0; arg < term->count; arg++) {
        PN_TRY(copy_needed(e, words_of(&s->open), &s->marked));
        if (term->kind == PN_TERM_CASE && arg + 1 < term->count) {
            const pn_array *when;
            PN_TRY(evaluate(e, term->args[arg++], (request){s + 1, words_of(&s->open), ONLY_TRUE},
                            &when));
            for (size_t i = 0; i < word_count(e); i++)
                words_of(&s->marked)[i] &= words_of(&when->values)[i] & valid_word(when, i);
        }
        PN_TRY(take_branch(e, term->args[arg], s, term->kind == PN_TERM_COALESCE));
    }
    PN_TRY(start_array(e, &s->result, &term->type));
    *out = &s->result.array;
    return pn_array_append(&s->result.array, &s->chosen.array,
                           (pn_rows){0, e->length, (const uint32_t *)s->list.data}, e->error);
}

static pennon_status run_kernel(pn_evaluator *e, const pn_term *term, const pn_array *const *args,
                                pn_array *result, bool *done) {
    size_t size = result->layout == PN_LAYOUT_BITS ? pn_bitmap_size(e->length)
                                                   : e->length * pn_type_width(&term->type);
    PN_TRY(pn_buffer_reset(&result->values, size, e->error));
    result->length = e->length;
    PN_TRY(pn_array_allow_nulls(result, e->error));
    for (size_t i = 0; i < term->count; i++) {
        if (args[i]) PN_TRY(add_nulls(e, result, args[i]));
    }
    *done = term->kernel(term, args, result);
    if (!*done) pn_array_clear(result);
    return PENNON_OK;
}

static pennon_status run_rows(pn_evaluator *e, const pn_term *term, const pn_array *const *args,
                              pn_value *values, const uint64_t *needed, pn_array *result) {
    enum { ROWS_PER_CHECK = 256 };
    pn_call call = {.term = term, .args = values, .scratch = &e->scratch, .error = e->error};
    for (size_t row = 0; row < e->length; row++) {
        if (row % ROWS_PER_CHECK == ROWS_PER_CHECK - 1) PN_TRY(may_go_on(e));
        bool skip = needed && !pn_bit((const uint8_t *)needed, row);
        for (size_t i = 0; i < term->count && !skip; i++) {
            if (args[i]) values[i] = pn_value_at(args[i], &term->args[i]->type, row);
            skip = values[i].kind == PN_VALUE_NULL && !term->takes_nulls;
        }
        if (skip) continue;
        e->scratch.text.size = 0;
        call.result.kind = PN_VALUE_NULL;
        PN_TRY(term->function(&call));
        if (result->length < row)
            PN_TRY(pn_array_append_nulls(result, row - result->length, e->error));
        PN_TRY(pn_value_append(result, &term->type, &call.result, e->error));
    }
    if (result->length == e->length) return PENNON_OK;
    return pn_array_append_nulls(result, e->length - result->length, e->error);
}

static pennon_status evaluate_call(pn_evaluator *e, const pn_term *term, request r,
                                   const pn_array **out) {
    slot *s = r.slot, *next = s + 1;
    PN_TRY(pn_buffer_reset(&s->list, term->count * (sizeof(pn_value) + sizeof(void *)), e->error));
    pn_value *values = (pn_value *)s->list.data;
    const pn_array **args = (const pn_array **)(values + term->count);
    for (size_t i = 0; i < term->count; i++) {
        values[i] = term->args[i]->value;
        args[i] = NULL;
        if (!pn_term_is_constant(term->args[i]))
            PN_TRY(evaluate(e, term->args[i], (request){next++, r.needed, EVERY_VALUE}, &args[i]));
    }
    PN_TRY(start_array(e, &s->result, &term->type));
    *out = &s->result.array;
    bool done = false;
    if (term->kernel) PN_TRY(run_kernel(e, term, args, &s->result.array, &done));
    return done ? PENNON_OK : run_rows(e, term, args, values, r.needed, &s->result.array);
}

/* *out is no dictionary, and lasts until the slot is used again. */
static pennon_status evaluate(pn_evaluator *e, const pn_term *term, request r,
                              const pn_array **out) {
    PN_TRY(may_go_on(e));
    switch (term->kind) {
    case PN_TERM_CONSTANT: return evaluate_constant(e, term, r.slot, out);
    case PN_TERM_COLUMN:
        PN_TRY(find_column(e, term, r.slot, out));
        return (*out)->dictionary ? expand_dictionary(e, term, r.slot, out) : PENNON_OK;
    case PN_TERM_AND:
    case PN_TERM_OR: return evaluate_connective(e, term, r, out);
    case PN_TERM_CASE:
    case PN_TERM_COALESCE: return evaluate_choice(e, term, r, out);
    case PN_TERM_TEST: return evaluate_test(e, term, r, out);
    case PN_TERM_CALL: return evaluate_call(e, term, r, out);
    default: return evaluate_unary(e, term, r, out);
    }
}

static pennon_status run(pn_evaluator *e, const pn_term *condition, bool negated, size_t length,
                         uint8_t *passed, pennon_error *error) {
    if (length == 0) return PENNON_OK;
    e->length = length;
    e->error = error;
    const pn_array *truths;
    PN_TRY(evaluate(e, condition, (request){e->slots, NULL, negated ? ONLY_FALSE : ONLY_TRUE},
                    &truths));
    size_t size = pn_bitmap_size(length);
    memcpy(passed, truths->values.data, size);
    if (negated) pn_bitmap_invert(passed, length);
    if (pn_array_has_nulls(truths)) pn_bitmap_and(passed, truths->validity.data, length);
    passed[size - 1] &= 0xff >> (-length % 8);
    return PENNON_OK;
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
    pn_evaluator *e = pn_calloc(1, sizeof *e + bound->slots * sizeof(slot));
    if (!e) return pn_out_of_memory(error);
    e->bound = bound;
    e->slot_count = bound->slots;
    e->memory = e->scratch.text.memory = memory;
    for (slot *s = e->slots; s < e->slots + e->slot_count; s++) {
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
    for (slot *s = evaluator->slots; s < evaluator->slots + evaluator->slot_count; s++) {
        pn_array_release(&s->truths);
        pn_array_release(&s->result.array);
        pn_array_release(&s->chosen.array);
        pn_buffer_release(&s->open);
        pn_buffer_release(&s->marked);
        pn_buffer_release(&s->list);
    }
    pn_row_scratch_release(&evaluator->scratch);
    pn_free(evaluator);
}
