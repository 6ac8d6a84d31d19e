/* Running terms over a batch of rows.
 *
 * A term is given a slot for its result and its scratch space, and passes the following slots to
 * its arguments. Memory therefore grows with a filter's depth, not its length, and is reused from
 * batch to batch. It is also told which rows are needed: the others raise no error, and hold
 * arbitrary values in the result.
 *
 * What functions make is bounded. When a batch would pass the bound it is done in windows, each a
 * run in which only some of the rows are needed. */
#include "arrow/select.h"
#include "expr/eval/call.h"

/* For one buffer and for all of a run's results. A single row may have more. */
enum { MOST_BYTES = 64 << 20, MOST_BYTES_IN_ALL = 256 << 20 };
enum { MOST_ROW_BYTES = 512 << 20, MOST_ROW_BYTES_IN_ALL = 1 << 30 };

/* An array that is rebuilt only when its type changes. */
typedef struct typed_array {
    pn_array array;
    const pn_type *type;
    size_t bytes; /* as last counted */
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
    pn_buffer window;   /* a bitmap of its rows */
    size_t window_rows; /* the most that are known to fit */
    bool is_single_row;
    size_t bytes; /* of all the slots' arrays */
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

static void set_limit(pn_array *array, size_t bytes) {
    array->limit = bytes;
    for (size_t i = 0; i < array->child_count; i++) set_limit(&array->children[i], bytes);
}

static void release_array(pn_evaluator *e, typed_array *typed) {
    e->bytes -= typed->bytes;
    pn_array_release(&typed->array);
    *typed = (typed_array){0};
}

static pennon_status start_array(pn_evaluator *e, typed_array *typed, const pn_type *type) {
    if (typed->type && pn_type_equal(typed->type, type)) {
        pn_array_clear(&typed->array);
    } else {
        release_array(e, typed);
        PN_TRY(pn_array_init(&typed->array, type, e->memory, e->error));
        typed->type = type;
    }
    set_limit(&typed->array, e->is_single_row ? MOST_ROW_BYTES : MOST_BYTES);
    return PENNON_OK;
}

/* Follows the filling of an array, and passes its status through. */
static pennon_status count_bytes(pn_evaluator *e, typed_array *typed, pennon_status status) {
    e->bytes -= typed->bytes;
    e->bytes += typed->bytes = pn_array_bytes(&typed->array);
    if (status == PENNON_OK &&
        e->bytes > (e->is_single_row ? MOST_ROW_BYTES_IN_ALL : MOST_BYTES_IN_ALL))
        status = pn_batch_full(e->error);
    if (!e->is_single_row || !pn_is_batch_full(status, e->error)) return status;
    return pn_unsupported(e->error, PENNON_REASON_LIMIT,
                          "the values that are computed for one row are too large: the limit is "
                          "512 MiB for each, and 1 GiB for all");
}

/* The slot's result is, for each row, the one of its chosen values that its list says. */
static pennon_status pick_chosen(pn_evaluator *e, const pn_term *term, slot *s,
                                 const pn_array **out) {
    PN_TRY(start_array(e, &s->result, &term->type));
    *out = &s->result.array;
    const pn_rows picks = {0, e->length, (const uint32_t *)s->list.data};
    return count_bytes(e, &s->result,
                       pn_array_append(&s->result.array, &s->chosen.array, picks, e->error));
}

/* The first of the chosen values is a null, which is where every row starts. */
static pennon_status start_choosing(pn_evaluator *e, const pn_term *term, slot *s) {
    PN_TRY(start_array(e, &s->chosen, &term->type));
    PN_TRY(pn_array_append_nulls(&s->chosen.array, 1, e->error));
    s->list.size = 0;
    return pn_buffer_append_zeros(&s->list, e->length * sizeof(uint32_t), e->error);
}

static pennon_status evaluate_constant(pn_evaluator *e, const pn_term *term, request r,
                                       const pn_array **out) {
    slot *s = r.slot;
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

/* The array at a column's path, which may be a dictionary. A field of a null struct is null. */
static pennon_status find_column(pn_evaluator *e, const pn_term *term, slot *s,
                                 const pn_array **out) {
    *out = term->kind == PN_TERM_PARAMETER ? e->columns[term->position] : e->substitute;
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
    set_limit(plain, INT32_MAX); /* windows would not make it smaller */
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
    typed_array *chosen = &s->chosen;
    if (!values) return pn_value_append(&chosen->array, chosen->type, &branch->value, e->error);
    return count_bytes(e, chosen,
                       pn_values_append(&chosen->array, chosen->type, values, &branch->type,
                                        (pn_rows){0, count, rows}, e->error));
}

/* CASE and COALESCE. */
static pennon_status evaluate_choice(pn_evaluator *e, const pn_term *term, request r,
                                     const pn_array **out) {
    slot *s = r.slot;
    PN_TRY(copy_needed(e, r.needed, &s->open));
    PN_TRY(start_choosing(e, term, s));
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
    return pick_chosen(e, term, s, out);
}

/* Lists the items of the needed rows: in `open` where each is, and in `marked` the row that has it.
 * The slot's result gets the offsets and the nulls for them. */
static pennon_status list_items(pn_evaluator *e, const pn_array *lists, request r, size_t *count) {
    slot *s = r.slot;
    pn_array *result = &s->result.array;
    const size_t most = lists->children->length;
    if (most > INT32_MAX) return pn_batch_full(e->error);
    PN_TRY(pn_buffer_reset(&s->open, most * sizeof(uint32_t), e->error));
    PN_TRY(pn_buffer_reset(&s->marked, most * sizeof(uint32_t), e->error));
    PN_TRY(pn_buffer_resize(&result->offsets, (e->length + 1) * sizeof(uint32_t), e->error));
    uint32_t *items = (uint32_t *)s->open.data, *owners = (uint32_t *)s->marked.data, listed = 0;
    for (size_t row = 0; row < e->length; row++) {
        bool is_needed =
            (!r.needed || pn_bit((const uint8_t *)r.needed, row)) && pn_array_is_valid(lists, row);
        const size_t end = is_needed ? pn_list_start(lists, row + 1) : 0;
        for (size_t item = pn_list_start(lists, row); item < end; item++) {
            items[listed] = (uint32_t)item;
            owners[listed++] = (uint32_t)row;
        }
        ((uint32_t *)result->offsets.data)[row + 1] = listed;
    }
    *count = listed;
    result->length = e->length;
    return add_nulls(e, result, lists);
}

/* Replaces *array by some of its rows, which lie among the slot's chosen values. */
static pennon_status gather(pn_evaluator *e, slot *s, const pn_type *type, const pn_buffer *picks,
                            size_t count, const pn_array **array) {
    const pn_array *from = *array;
    const pn_rows rows = {0, count, (const uint32_t *)picks->data};
    PN_TRY(start_array(e, &s->chosen, type));
    *array = &s->chosen.array;
    return count_bytes(e, &s->chosen,
                       pn_values_append(&s->chosen.array, type, from, type, rows, e->error));
}

/* Runs a transform's body with `parameters` for its columns. */
static pennon_status evaluate_body(pn_evaluator *e, const pn_term *body, slot *s,
                                   const pn_array *const *parameters, const pn_array **out) {
    const pn_array *const *columns = e->columns;
    const size_t length = e->length;
    e->columns = parameters;
    e->length = parameters[0]->length;
    pennon_status status = evaluate(e, body, (request){s, NULL, EVERY_VALUE}, out);
    e->columns = columns;
    e->length = length;
    return status;
}

static pennon_status evaluate_transform(pn_evaluator *e, const pn_term *term, request r,
                                        const pn_array **out) {
    slot *s = r.slot;
    PN_TRY(pn_buffer_reset(&s->list, term->count * sizeof(void *), e->error));
    const pn_array **parameters = (const pn_array **)s->list.data, *values;
    for (size_t i = 0; i < term->count; i++)
        PN_TRY(evaluate(e, term->args[i], (request){s + 1 + i, r.needed, EVERY_VALUE},
                        &parameters[i]));
    size_t count;
    PN_TRY(start_array(e, &s->result, &term->type));
    PN_TRY(list_items(e, parameters[0], r, &count));
    *out = &s->result.array;
    if (count == 0) return PENNON_OK;

    parameters[0] = parameters[0]->children;
    if (count < parameters[0]->length)
        PN_TRY(gather(e, s + 1, &term->args[0]->type.children->type, &s->open, count, parameters));
    for (size_t i = 1; i < term->count; i++)
        PN_TRY(gather(e, s + 1 + i, &term->args[i]->type, &s->marked, count, &parameters[i]));
    PN_TRY(evaluate_body(e, term->body, s + 1 + term->count, parameters, &values));
    const pn_type *type = &term->body->type;
    return count_bytes(e, &s->result,
                       pn_values_append(s->result.array.children, type, values, type,
                                        pn_rows_range(0, count), e->error));
}

static pennon_status evaluate_call(pn_evaluator *e, const pn_term *term, request r,
                                   const pn_array **out) {
    slot *s = r.slot, *next = s + 1;
    PN_TRY(pn_buffer_reset(&s->list, term->count * sizeof(void *), e->error));
    const pn_array **args = (const pn_array **)s->list.data;
    for (size_t i = 0; i < term->count; i++) {
        args[i] = NULL;
        if (!pn_term_is_constant(term->args[i]))
            PN_TRY(evaluate(e, term->args[i], (request){next++, r.needed, EVERY_VALUE}, &args[i]));
    }
    PN_TRY(start_array(e, &s->result, &term->type));
    *out = &s->result.array;
    const pn_call_batch batch = {term,        args,     e->length,    (const uint8_t *)r.needed,
                                 &e->scratch, e->check, e->check_user};
    return count_bytes(e, &s->result, pn_call_run(&batch, &s->result.array, e->error));
}

/* *out is no dictionary, and lasts until the slot is used again. */
static pennon_status evaluate(pn_evaluator *e, const pn_term *term, request r,
                              const pn_array **out) {
    PN_TRY(may_go_on(e));
    switch (term->kind) {
    case PN_TERM_CONSTANT: return evaluate_constant(e, term, r, out);
    case PN_TERM_PARAMETER:
    case PN_TERM_COLUMN:
        PN_TRY(find_column(e, term, r.slot, out));
        return (*out)->dictionary ? expand_dictionary(e, term, r.slot, out) : PENNON_OK;
    case PN_TERM_AND:
    case PN_TERM_OR: return evaluate_connective(e, term, r, out);
    case PN_TERM_CASE:
    case PN_TERM_COALESCE: return evaluate_choice(e, term, r, out);
    case PN_TERM_TRANSFORM: return evaluate_transform(e, term, r, out);
    case PN_TERM_TEST: return evaluate_test(e, term, r, out);
    case PN_TERM_CALL: return evaluate_call(e, term, r, out);
    default: return evaluate_unary(e, term, r, out);
    }
}

static void release_arrays(pn_evaluator *e) {
    for (slot *s = e->slots; s < e->slots + e->slot_count; s++) {
        release_array(e, &s->result);
        release_array(e, &s->chosen);
    }
}

static pennon_status evaluate_rows(pn_evaluator *e, const pn_term *term, interest wanted,
                                   pn_rows rows, const pn_array **out) {
    if (e->bytes > MOST_BYTES) release_arrays(e); /* or else they would count against this run */
    e->is_single_row = rows.count == 1;
    request r = {e->slots, NULL, wanted};
    if (rows.count < e->length) {
        e->window.size = 0;
        PN_TRY(pn_buffer_append_zeros(&e->window, word_count(e) * sizeof(uint64_t), e->error));
        pn_bitmap_fill(e->window.data, rows.first, rows.count, true);
        r.needed = words_of(&e->window);
    }
    return evaluate(e, term, r, out);
}

/* Evaluates the rows after *window, as many as fit, and makes them the window. */
static pennon_status next_window(pn_evaluator *e, const pn_term *term, interest wanted,
                                 pn_rows *window, const pn_array **out) {
    window->first += window->count;
    window->count = pn_min(e->window_rows, e->length - window->first);
    pennon_status status = evaluate_rows(e, term, wanted, *window, out);
    while (pn_retry_with_half(status, e->error, &window->count)) {
        e->window_rows = window->count;
        status = evaluate_rows(e, term, wanted, *window, out);
    }
    if (e->bytes < MOST_BYTES / 4) e->window_rows = pn_times(e->window_rows, 2);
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
        PN_TRY(next_window(e, condition, negated ? ONLY_FALSE : ONLY_TRUE, &window, &truths));
        PN_TRY(size_bitmap(e, &own->values));
        uint64_t *words = words_of(&own->values); /* which may be those of `truths` */
        for (size_t i = 0; i < word_count(e); i++)
            words[i] = (words_of(&truths->values)[i] ^ -(uint64_t)negated) & valid_word(truths, i);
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
        PN_TRY(find_column(e, term, e->slots, &values));
        return pn_array_append(out, values, pn_rows_range(0, length), error);
    }
    for (pn_rows window = {0}; window.first + window.count < length;) {
        PN_TRY(next_window(e, term, EVERY_VALUE, &window, &values));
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
    pn_evaluator *e = pn_calloc(1, sizeof *e + bound->slots * sizeof(slot));
    if (!e) return pn_out_of_memory(error);
    e->bound = bound;
    e->slot_count = bound->slots;
    e->window_rows = SIZE_MAX;
    e->memory = e->window.memory = memory;
    pn_row_scratch_init(&e->scratch, memory);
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
        pn_buffer_release(&s->open);
        pn_buffer_release(&s->marked);
        pn_buffer_release(&s->list);
    }
    release_arrays(evaluator);
    pn_buffer_release(&evaluator->window);
    pn_row_scratch_release(&evaluator->scratch);
    pn_free(evaluator);
}
