/* Following a path through a document. What a condition's paths find is put after what has been
 * found so far, and taken off again. */
#include "expr/bind/term.h"
#include "expr/json/path.h"

/* Paths such as $.**.**.** would otherwise take any time and memory. */
enum { MOST_VISITS = 1 << 24, DEEPEST = 1024 };

typedef struct walk {
    pn_jsonb root;
    pn_buffer *found;
    size_t visits, depth;
    pennon_error *error;
} walk;

typedef enum verdict { FAILS, PASSES, UNKNOWN } verdict;

static pennon_status follow(walk *w, const pn_json_step *step, pn_jsonb value);

static pennon_status count_visit(walk *w) {
    if (++w->visits <= MOST_VISITS && w->depth <= DEEPEST) return PENNON_OK;
    return pn_unsupported(w->error, PENNON_REASON_LIMIT,
                          "a JSON path visits over 16 million values, or goes more than %d deep",
                          DEEPEST);
}

static size_t found_count(const walk *w) { return w->found->size / sizeof(pn_jsonb); }
static pn_jsonb found_at(const walk *w, size_t i) { return ((const pn_jsonb *)w->found->data)[i]; }

/* The container's values from `first` to `last`, as far as it has them. */
static pennon_status follow_items(walk *w, const pn_json_step *step, pn_jsonb_items items,
                                  int64_t first, int64_t last) {
    for (int64_t i = 0; i <= last && pn_jsonb_left(&items); i++) {
        pn_jsonb item;
        PN_TRY(pn_jsonb_next(&items, &(pn_bytes){0}, &item, w->error));
        PN_TRY(i >= first ? follow(w, step, item) : count_visit(w));
    }
    return PENNON_OK;
}

static int64_t place_of(pn_json_index index, int64_t last) {
    return index.offset + (index.is_from_last ? last : 0);
}

static pennon_status descend(walk *w, const pn_json_step *step, pn_jsonb value, int64_t level) {
    const pn_json_range *levels = step->ranges;
    pn_jsonb_items items;
    PN_TRY(count_visit(w));
    if (levels && level > place_of(levels->to, DEEPEST)) return PENNON_OK;
    if (!levels || level >= place_of(levels->from, DEEPEST)) PN_TRY(follow(w, step->next, value));
    PN_TRY(pn_jsonb_items_of(value, &items, w->error));
    w->depth++;
    while (pn_jsonb_left(&items)) {
        PN_TRY(pn_jsonb_next(&items, &(pn_bytes){0}, &value, w->error));
        PN_TRY(descend(w, step, value, level + 1));
    }
    w->depth--;
    return PENNON_OK;
}

/* Leaves the operand's values from *first on. An array stands for its elements. */
static pennon_status find_operand(walk *w, const pn_json_operand *operand, pn_jsonb current,
                                  size_t *first) {
    static const pn_json_step elements = {.kind = PN_JSON_ELEMENTS};
    const size_t start = found_count(w);
    PN_TRY(follow(w, operand->steps,
                  !operand->start         ? operand->literal
                  : operand->start == '$' ? w->root
                                          : current));
    *first = found_count(w);
    for (size_t i = start; i < *first; i++) PN_TRY(follow(w, &elements, found_at(w, i)));
    return PENNON_OK;
}

static pennon_status compare(const walk *w, pn_op op, pn_jsonb a, pn_jsonb b, verdict *out) {
    const bool are_truths = a.type >= PN_JSONB_FALSE && b.type >= PN_JSONB_FALSE;
    int order = (int)a.type - (int)b.type;
    *out = UNKNOWN;
    if (a.type == PN_JSONB_CONTAINER || b.type == PN_JSONB_CONTAINER) return PENNON_OK;
    if (a.type != b.type && !are_truths) {
        if (op == PN_OP_NOT_EQUAL) *out = PASSES;
        return PENNON_OK;
    }
    if (op == PN_OP_STARTS_WITH) {
        if (a.type != PN_JSONB_STRING) return PENNON_OK;
        a.bytes.size = pn_min(a.bytes.size, b.bytes.size);
        op = PN_OP_EQUAL;
    }
    if (a.type == PN_JSONB_STRING) order = pn_bytes_compare(a.bytes, b.bytes);
    if (a.type == PN_JSONB_NUMBER) {
        pn_jsonb_number x, y;
        PN_TRY(pn_jsonb_read_number(a, &x, w->error));
        PN_TRY(pn_jsonb_read_number(b, &y, w->error));
        order = x.is_integer && y.is_integer ? (x.integer > y.integer) - (x.integer < y.integer)
                                             : pn_double_compare(x.real, y.real);
    }
    *out = pn_order_passes(op, order) ? PASSES : FAILS;
    return PENNON_OK;
}

/* The first pair that passes, or cannot be compared, decides. */
static pennon_status compare_operands(walk *w, const pn_json_condition *test, pn_jsonb current,
                                      verdict *out) {
    size_t left, right;
    PN_TRY(find_operand(w, &test->operands[0], current, &left));
    const size_t left_end = found_count(w);
    PN_TRY(find_operand(w, &test->operands[1], current, &right));
    *out = FAILS;
    for (; left < left_end && *out == FAILS; left++) {
        for (size_t i = right; i < found_count(w) && *out == FAILS; i++) {
            PN_TRY(count_visit(w));
            PN_TRY(compare(w, test->op, found_at(w, left), found_at(w, i), out));
        }
    }
    return PENNON_OK;
}

/* As in Lance, one side that is unknown makes even || so. */
static pennon_status judge(walk *w, const pn_json_condition *test, pn_jsonb current, verdict *out) {
    const size_t size = w->found->size;
    if (test->op == PN_OP_AND || test->op == PN_OP_OR) {
        verdict other;
        PN_TRY(judge(w, test->conditions[0], current, out));
        PN_TRY(judge(w, test->conditions[1], current, &other));
        if (*out != UNKNOWN && (other == UNKNOWN || other == (test->op == PN_OP_OR))) *out = other;
    } else if (test->op == PN_OP_TRUE) {
        PN_TRY(follow(w, test->operands->steps, test->operands->start == '$' ? w->root : current));
        *out = w->found->size > size ? PASSES : FAILS;
    } else {
        PN_TRY(compare_operands(w, test, current, out));
    }
    w->found->size = size;
    return PENNON_OK;
}

static pennon_status follow_container(walk *w, const pn_json_step *step, pn_jsonb value) {
    pn_jsonb_items items;
    PN_TRY(pn_jsonb_items_of(value, &items, w->error));
    if (items.kind != (step->kind == PN_JSON_MEMBERS ? PN_JSONB_OBJECT : PN_JSONB_ARRAY))
        return step->kind == PN_JSON_ELEMENTS ? follow(w, step->next, value) : PENNON_OK;
    const int64_t last = (int64_t)pn_jsonb_left(&items) - 1;
    if (!step->ranges) return follow_items(w, step->next, items, 0, last);
    for (const pn_json_range *range = step->ranges; range; range = range->next)
        PN_TRY(follow_items(w, step->next, items, place_of(range->from, last),
                            place_of(range->to, last)));
    return PENNON_OK;
}

static pennon_status follow(walk *w, const pn_json_step *step, pn_jsonb value) {
    PN_TRY(count_visit(w));
    for (; step; step = step->next) {
        verdict outcome = PASSES;
        if (step->kind == PN_JSON_KEY) {
            PN_TRY(pn_jsonb_member(value, step->key, &value, w->error));
        } else if (step->kind == PN_JSON_FILTER) {
            PN_TRY(judge(w, step->condition, value, &outcome));
        } else {
            return step->kind == PN_JSON_DESCENDANTS ? descend(w, step, value, 0)
                                                     : follow_container(w, step, value);
        }
        if (value.type == PN_JSONB_ABSENT || outcome != PASSES) return PENNON_OK;
    }
    return pn_buffer_append(w->found, &value, sizeof value, w->error);
}

pennon_status pn_json_path_find(const pn_json_step *path, pn_jsonb root, pn_buffer *found,
                                pennon_error *error) {
    found->size = 0;
    return follow(&(walk){root, found, .error = error}, path, root);
}
