/* Running a call's function for one row after another, and what that function works with. */
#ifndef PN_EXPR_EVAL_CALL_H
#define PN_EXPR_EVAL_CALL_H

#include "expr/bind/term.h"

/* For one row. Nested calls of repeat() or range() would otherwise grow without bound. */
enum { PN_LONGEST_TEXT = 256 << 20, PN_MOST_ITEMS = 1 << 24 };

/* What a thread keeps from one row to the next. Starts as {0}. */
typedef struct pn_row_scratch {
    pn_buffer work[4]; /* a function's own, within one row */
    pn_buffer arguments;
    pn_buffer picks;
    uint64_t random[4]; /* all 0 until it is seeded */
    struct pn_regex_scratch *regex;
    struct pn_digest_scratch *digest;
} pn_row_scratch;

void pn_row_scratch_init(pn_row_scratch *scratch, pn_memory *memory);
void pn_row_scratch_release(pn_row_scratch *scratch);

/* A function either sets `result`, which may borrow from the arguments and the scratch space, or
 * builds text or a list in place with the calls below. If it does neither, the row is null. */
struct pn_call {
    const pn_term *term;
    const pn_value *args;
    pn_row_scratch *scratch;
    pennon_error *error;
    pn_value result;

    pn_array *out;
    bool is_built;
    size_t start; /* of the row, in bytes or items */
    /* Items are gathered from their array for many rows at once. The picks are in the scratch. */
    const pn_array *source;
    bool source_is_alike;
    bool copies_items; /* at once, since other items come between them */
};

/* Where the kind is known, this writes its members alone. */
PN_INLINE PN_STATUS pn_call_return(pn_call *call, pn_value result) {
    switch (__builtin_constant_p(result.kind) ? result.kind : PN_VALUE_LIST) {
    case PN_VALUE_BOOL: call->result.truth = result.truth; break;
    case PN_VALUE_FLOAT: call->result.real = result.real; break;
    case PN_VALUE_BYTES: call->result.bytes = result.bytes; break;
    case PN_VALUE_NUMBER:
        call->result.number.digits.low = result.number.digits.low;
        call->result.number.digits.high = result.number.digits.high;
        call->result.number.scale = result.number.scale;
        break;
    default: call->result = result;
    }
    call->result.kind = result.kind;
    return PENNON_OK;
}

/* memcpy(), without its call for the few bytes that most values have. */
PN_INLINE void pn_copy_short(uint8_t *to, const uint8_t *from, size_t size) {
    if (size > 32) {
        memcpy(to, from, size);
    } else if (size >= 16) {
        memcpy(to, from, 16);
        memcpy(to + size - 16, from + size - 16, 16);
    } else if (size >= 8) {
        memcpy(to, from, 8);
        memcpy(to + size - 8, from + size - 8, 8);
    } else if (size >= 4) {
        memcpy(to, from, 4);
        memcpy(to + size - 4, from + size - 4, 4);
    } else if (size) {
        to[0] = from[0];
        to[size / 2] = from[size / 2];
        to[size - 1] = from[size - 1];
    }
}

static inline pn_bytes pn_text_arg(const pn_call *call, size_t i) { return call->args[i].bytes; }

static inline int64_t pn_index_arg(const pn_call *call, size_t i) {
    return pn_value_to_index(&call->args[i]);
}

static inline int64_t pn_index_arg_or(const pn_call *call, size_t i, int64_t absent) {
    return i < call->term->count ? pn_index_arg(call, i) : absent;
}

#define pn_call_too_large(call)                                                         \
    pn_unsupported((call)->error, PENNON_REASON_LIMIT, "'%s' would make %s",            \
                   pn_term_name((call)->term),                                          \
                   (call)->out->layout == PN_LAYOUT_BYTES ? "text of more than 256 MiB" \
                                                          : "a list of over 16 million items")

/* Makes the result `size` bytes longer. The caller fills them in, and may write PN_SLACK more. */
static inline PN_STATUS pn_call_extend_text(pn_call *call, size_t size, uint8_t **room) {
    pn_buffer *text = &call->out->values;
    if (!pn_within(text->size - call->start, size, PN_LONGEST_TEXT)) return pn_call_too_large(call);
    PN_TRY(pn_array_reserve_values(call->out, size, call->error));
    *room = pn_buffer_end(text);
    text->size += size;
    call->is_built = true;
    return PENNON_OK;
}

/* Gives back the room from `end` on. */
static inline PN_STATUS pn_call_end_text(pn_call *call, const uint8_t *end) {
    call->out->values.size = (size_t)(end - call->out->values.data);
    return PENNON_OK;
}

static inline PN_STATUS pn_call_add_text(pn_call *call, pn_bytes text) {
    uint8_t *room = NULL;
    PN_TRY(pn_call_extend_text(call, text.size, &room));
    pn_copy_short(room, text.data, text.size);
    return PENNON_OK;
}

/* Makes the result a list, so far an empty one. */
static inline void pn_call_start_list(pn_call *call) { call->is_built = true; }
/* These add to it: a value some number of times, or `count` items of a list from `first` on. */
PN_STATUS pn_call_add_item(pn_call *call, const pn_value *item, size_t times);
PN_STATUS pn_call_add_items(pn_call *call, const pn_value *list, size_t first, size_t count);
/* The same for one item, quickly where it follows others of the same array. */
static inline PN_STATUS pn_call_pick_item(pn_call *call, const pn_value *list, size_t i) {
    pn_buffer *picks = &call->scratch->picks;
    if (picks->size == 0 || picks->size == picks->capacity || list->items.array != call->source)
        return pn_call_add_items(call, list, i, 1);
    *(uint32_t *)pn_buffer_end(picks) = (uint32_t)(list->items.first + i);
    picks->size += sizeof(uint32_t);
    call->is_built = true;
    return PENNON_OK;
}
/* For a function that writes `count` items of a fixed width itself. */
PN_STATUS pn_call_extend_list(pn_call *call, size_t count, void **room);

/* A batch of rows for a call. args[i] is NULL for a constant. */
typedef struct pn_call_batch {
    const pn_term *term;
    const pn_array *const *args;
    size_t length;
    const uint8_t *needed; /* NULL for every row; the others become null */
    pn_row_scratch *scratch;
    pn_check_fn check; /* may be NULL */
    void *check_user;
} pn_call_batch;

/* Fills `out`, an empty array of the call's type, by its kernel or else row by row. */
PN_STATUS pn_call_run(const pn_call_batch *batch, pn_array *out, pennon_error *error);

/* Runs a call on constants. The result may borrow from `out`, an empty array of its type. */
PN_STATUS pn_call_once(const pn_term *term, pn_row_scratch *scratch, pn_array *out,
                       pn_value *result, pennon_error *error);

/* The row function of a call that has `on_integers`. */
pennon_status pn_integers_row(pn_call *call);

#endif
