/* Running terms over a batch of rows.
 *
 * A term is given a slot for its result and its scratch space, and passes the following slots to
 * its arguments. Memory therefore grows with a filter's depth, not its length, and is reused from
 * batch to batch. It is also told which rows are needed: the others raise no error, and hold
 * arbitrary values in the result.
 *
 * What functions make is bounded. When a batch would pass the bound it is done in windows, each a
 * run in which only some of the rows are needed. */
#ifndef PN_EXPR_EVAL_EVALUATOR_H
#define PN_EXPR_EVAL_EVALUATOR_H

#include "expr/eval/call.h"

/* Bytes for one buffer, and for all of a run's results. A single row may have more. */
enum { PN_MOST_MADE = 64 << 20, PN_MOST_MADE_IN_ALL = 256 << 20 };
enum { PN_MOST_MADE_FOR_ROW = 512 << 20, PN_MOST_MADE_FOR_ROW_IN_ALL = 1 << 30 };

/* An array that is rebuilt only when its type changes. */
typedef struct pn_typed_array {
    pn_array array;
    const pn_type *type;
    size_t bytes; /* as last counted */
} pn_typed_array;

typedef struct pn_slot {
    pn_array truths;       /* the result, if it is boolean */
    pn_typed_array result; /* or of another type */
    pn_array view;         /* or a field, with borrowed buffers */
    pn_typed_array chosen; /* of CASE and COALESCE: the values of each branch in turn */
    pn_buffer open;        /* bitmaps of rows */
    pn_buffer marked;
    pn_buffer list; /* picks, or a call's arguments */
} pn_slot;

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
    size_t batch_rows;  /* `length`, except within a lambda */
    pn_buffer window;   /* a bitmap of its rows */
    size_t window_rows; /* the most that are known to fit */
    bool is_single_row;
    size_t bytes; /* of all the slots' arrays */
    size_t slot_count;
    pn_slot slots[];
};

/* What the caller tells apart. Where it treats null as it does false, AND need not go on after a
 * null, and likewise for true and OR. */
typedef enum pn_interest { PN_EVERY_VALUE, PN_ONLY_TRUE, PN_ONLY_FALSE } pn_interest;

typedef struct pn_demand {
    pn_slot *slot;
    const uint64_t *needed; /* NULL for every row */
    pn_interest interest;
} pn_demand;

/* Bitmaps are worked on in whole words, for which every buffer's slack has room. */
static inline size_t pn_word_count(const pn_evaluator *e) { return pn_div_up(e->length, 64); }
static inline uint64_t *pn_words_of(const pn_buffer *buffer) { return (uint64_t *)buffer->data; }

static inline uint64_t pn_valid_word(const pn_array *array, size_t i) {
    return pn_array_has_nulls(array) ? pn_words_of(&array->validity)[i] : UINT64_MAX;
}

static inline PN_STATUS pn_size_bitmap(const pn_evaluator *e, pn_buffer *bitmap) {
    return pn_buffer_reset(bitmap, pn_bitmap_size(e->length), e->error);
}

/* *out is no dictionary, and lasts until the slot is used again. */
PN_STATUS pn_evaluate(pn_evaluator *e, const pn_term *term, pn_demand r, const pn_array **out);
PN_STATUS pn_evaluate_transform(pn_evaluator *e, const pn_term *term, pn_demand r,
                                const pn_array **out);
/* The array at a column's path, which may be a dictionary. A field of a null struct is null. */
PN_STATUS pn_find_column(pn_evaluator *e, const pn_term *term, pn_slot *s, const pn_array **out);
/* Makes null the rows of an array of ours that are null in `other`. */
PN_STATUS pn_add_nulls(const pn_evaluator *e, pn_array *array, const pn_array *other);

/* Leaves the array empty, of that type, and with the limit that holds for this run. */
PN_STATUS pn_start_array(pn_evaluator *e, pn_typed_array *typed, const pn_type *type);
/* Follows the filling of an array, and passes its status through. */
PN_STATUS pn_count_bytes(pn_evaluator *e, pn_typed_array *typed, pennon_status status);

#endif
