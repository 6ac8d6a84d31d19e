/* Text and bytes against constants: comparisons, LIKE, starts_with, ends_with and contains. */
#include "base/utf8.h"
#include "expr/eval/kernels.h"
#include "expr/functions/text/characters.h"
#include "expr/needles.h"

enum { AFFIX_COST = 4, SEARCH_COST = 10, MOST_OTHERS = 3 };

typedef struct pattern {
    pn_bytes literal; /* what every match equals, starts with, ends with or contains */
    uint64_t head;    /* its first 8 bytes, and a mask of those that it has */
    uint64_t head_mask;
    pn_bytes like;                /* a pattern that must match too, unless its data is NULL */
    pn_bytes others[MOST_OTHERS]; /* more that every match contains, until an empty one */
} pattern;

static size_t next_character(pn_bytes text, size_t at) {
    at++;
    while (at < text.size && pn_utf8_continues(text.data[at])) at++;
    return at;
}

/* The byte that the pattern has at *at, past any backslash. One at the very end is itself. */
static uint8_t take_literal(pn_bytes like, size_t *at) {
    *at += like.data[*at] == '\\' && *at + 1 < like.size;
    return like.data[(*at)++];
}

static bool is_wildcard(uint8_t c) { return c == '%' || c == '_'; }

/* After a mismatch only the last % needs to take more, so the time is bounded by the product of
 * the lengths. */
static bool matches(pn_bytes text, pn_bytes like) {
    size_t at = 0, next = 0, retry_at = 0, retry_next = 0;
    while (at < text.size) {
        if (next < like.size && like.data[next] == '%') {
            retry_at = at;
            retry_next = ++next;
            if (next == like.size) return true;
        } else if (next < like.size && like.data[next] == '_') {
            at = next_character(text, at);
            next++;
        } else if (next < like.size && take_literal(like, &next) == text.data[at]) {
            at++;
        } else if (retry_next == 0) {
            return false;
        } else {
            at = retry_at = next_character(text, retry_at);
            next = retry_next;
            if (is_wildcard(like.data[next]) || like.data[next] == '\\') continue;
            const uint8_t *found = memchr(text.data + at, like.data[next], text.size - at);
            if (!found) return false;
            at = retry_at = (size_t)(found - text.data);
        }
    }
    while (next < like.size && like.data[next] == '%') next++;
    return next == like.size;
}

/* Whether a value equals the literal (PN_OP_EQUAL), or starts or ends with it. The slack of its
 * buffer allows loading 8 bytes, which settles most rows without a branch. */
PN_INLINE bool has_affix(const pattern *p, pn_op op, pn_bytes value) {
    const size_t size = p->literal.size;
    bool fits = op == PN_OP_EQUAL ? value.size == size : value.size >= size;
    const uint8_t *at = value.data + (op == PN_OP_ENDS_WITH && fits ? value.size - size : 0);
    bool same = fits & ((pn_load(at, 8) & p->head_mask) == p->head);
    return size <= 8 ? same : same && memcmp(at + 8, p->literal.data + 8, size - 8) == 0;
}

PN_INLINE void test_affix(const pn_term *term, pn_op op, const pn_array *values, uint8_t *bits) {
    const pattern p = *(const pattern *)term->data;
    const size_t count = values->length;
    if (values->layout == PN_LAYOUT_BYTES && values->width == 4) {
        const uint32_t *offsets = (const uint32_t *)values->offsets.data;
        const uint8_t *data = values->values.data;
        PN_FILL_BITS(
            bits, count,
            has_affix(&p, op, (pn_bytes){data + offsets[row], offsets[row + 1] - offsets[row]}))
    } else {
        PN_FILL_BITS(bits, count, has_affix(&p, op, pn_array_value(values, row)))
    }
    for (size_t row = 0; p.like.data && row < count; row++) {
        if (pn_bit(bits, row)) pn_bit_put(bits, row, matches(pn_array_value(values, row), p.like));
    }
}

static void test_equal(const pn_term *term, const pn_array *values, uint8_t *bits) {
    test_affix(term, PN_OP_EQUAL, values, bits);
}

static void test_prefix(const pn_term *term, const pn_array *values, uint8_t *bits) {
    test_affix(term, PN_OP_STARTS_WITH, values, bits);
}

static void test_suffix(const pn_term *term, const pn_array *values, uint8_t *bits) {
    test_affix(term, PN_OP_ENDS_WITH, values, bits);
}

static size_t count_finds(const pn_filter_kernels *kernels, pn_bytes text, pn_bytes needle,
                          size_t most) {
    size_t count = 0;
    for (size_t at = 0; count < most; count++, at += needle.size) {
        at += kernels->find((pn_bytes){text.data + at, text.size - at}, needle);
        if (at == text.size) break;
    }
    return count;
}

/* Each find costs a full match of its row, so a sample decides which literal to look for. */
static pn_bytes rarest_literal(const pattern *p, const pn_filter_kernels *kernels, pn_bytes text) {
    enum { SAMPLED_SHARE = 128 };
    if (p->others[0].size == 0) return p->literal;
    text.size /= SAMPLED_SHARE;
    pn_bytes rarest = p->literal;
    size_t fewest = count_finds(kernels, text, rarest, SIZE_MAX);
    for (size_t i = 0; i < MOST_OTHERS && p->others[i].size; i++) {
        size_t count = count_finds(kernels, text, p->others[i], fewest);
        if (count < fewest) rarest = p->others[i];
        fewest = count;
    }
    return rarest;
}

/* The row that holds byte `at`, which is `row` or a later one. */
PN_INLINE size_t row_holding(const pn_array *values, size_t width, size_t row, size_t at) {
    enum { STRIDE = 16 };
    const uint8_t *offsets = values->offsets.data;
    for (; values->length - row > STRIDE; row += STRIDE) {
        if (pn_uint_at(offsets, width, row + STRIDE) <= at) continue;
        for (size_t step = STRIDE / 2; step; step /= 2)
            row += pn_uint_at(offsets, width, row + step) <= at ? step : 0;
        return row;
    }
    while (pn_uint_at(offsets, width, row + 1) <= at) row++;
    return row;
}

/* One search runs through the bytes of all rows, so rows without a match cost almost nothing. */
static void test_substring(const pn_term *term, const pn_array *values, uint8_t *bits) {
    const pattern *p = term->data;
    const pn_filter_kernels *kernels = pn_filter_kernels_for(pn_cpu_isa());
    const size_t end = pn_array_offset(values, values->length);
    const pn_bytes literal = rarest_literal(p, kernels, (pn_bytes){values->values.data, end});
    memset(bits, 0, pn_bitmap_size(values->length));
    for (size_t row = 0; row < values->length; row++) {
        size_t at = pn_array_offset(values, row);
        at += kernels->find((pn_bytes){values->values.data + at, end - at}, literal);
        if (at == end) return;
        row =
            values->width == 4 ? row_holding(values, 4, row, at) : row_holding(values, 8, row, at);
        if (at + literal.size <= pn_array_offset(values, row + 1))
            pn_bit_put(bits, row, !p->like.data || matches(pn_array_value(values, row), p->like));
    }
}

static void test_order(const pn_term *term, const pn_array *values, uint8_t *bits) {
    const pattern *p = term->data;
    PN_FILL_BITS(
        bits, values->length,
        pn_order_passes(term->op, pn_bytes_compare(pn_array_value(values, row), p->literal)))
}

static pennon_status make_test(pn_binder *b, pn_op op, pn_term *subject, pattern wanted,
                               pn_term **out) {
    pattern *p = PN_NEW(b->arena, pattern, 1);
    if (!p) return pn_out_of_memory(b->error);
    size_t head_size = pn_min(wanted.literal.size, 8);
    *p = wanted;
    p->head = pn_load(p->literal.data, head_size);
    memset(&p->head_mask, 0xff, head_size);
    if (op == PN_OP_CONTAINS && p->literal.size == 0) op = PN_OP_STARTS_WITH;
    pn_test *test = op == PN_OP_EQUAL         ? test_equal
                    : op == PN_OP_STARTS_WITH ? test_prefix
                    : op == PN_OP_ENDS_WITH   ? test_suffix
                    : op == PN_OP_CONTAINS    ? test_substring
                                              : test_order;
    size_t cost = op == PN_OP_CONTAINS || p->like.data ? SEARCH_COST : AFFIX_COST;
    PN_TRY(pn_term_test(b, subject, test, p, cost, out));
    (*out)->op = op;
    return PENNON_OK;
}

pennon_status pn_bind_bytes_comparison(pn_binder *b, pn_op op, pn_term *subject,
                                       const pn_term *bound, pn_term **out) {
    return make_test(b, op, subject, (pattern){.literal = bound->value.bytes}, out);
}

bool pn_is_pattern(const pn_term *test) {
    return test->test == test_equal || test->test == test_prefix || test->test == test_suffix ||
           test->test == test_substring || test->test == test_order;
}

pn_op pn_pattern_outline(const pn_term *test, pn_bytes *literal, bool *is_loose) {
    const pattern *p = test->data;
    *literal = p->literal;
    *is_loose = p->like.data != NULL;
    if (test->op != PN_OP_ENDS_WITH && test->op != PN_OP_CONTAINS) return test->op;
    *is_loose = true;
    *literal = (pn_bytes){p->like.data, 0};
    for (; p->like.data && literal->size < p->like.size; literal->size++) {
        uint8_t next = p->like.data[literal->size];
        if (is_wildcard(next) || next == '\\') break;
    }
    return PN_OP_STARTS_WITH;
}

bool pn_pattern_literal(const pn_term *test, size_t index, pn_bytes *out) {
    const pattern *p = test->data;
    if (test->test == test_order || index > MOST_OTHERS) return false;
    *out = index ? p->others[index - 1] : p->literal;
    return out->size != 0;
}

/* A pattern becomes a test for its longest stretch without wildcards. If the rest is more than %
 * at the ends, the rows that pass are then matched in full. */
static pennon_status bind_pattern(pn_binder *b, pn_term *subject, pn_bytes like, pn_term **out) {
    uint8_t *unescaped = pn_arena_alloc(b->arena, like.size, 1);
    if (!unescaped) return pn_out_of_memory(b->error);
    pattern p = {.literal = {unescaped, 0}};
    bool at_start = false, at_end = false;
    size_t stretches = 0, underscores = 0;
    for (size_t at = 0; at < like.size;) {
        if (is_wildcard(like.data[at])) {
            underscores += like.data[at++] == '_';
            continue;
        }
        size_t start = at, size = 0;
        while (at < like.size && !is_wildcard(like.data[at]))
            unescaped[start + size++] = take_literal(like, &at);
        const pn_bytes stretch = {unescaped + start, size};
        const bool is_longest = size > p.literal.size;
        if (stretches && stretches <= MOST_OTHERS)
            p.others[stretches - 1] = is_longest ? p.literal : stretch;
        stretches++;
        if (!is_longest) continue;
        p.literal = stretch;
        at_start = start == 0;
        at_end = at == like.size;
    }
    pn_op op = like.size == 0 || (at_start && at_end) ? PN_OP_EQUAL
               : at_start                             ? PN_OP_STARTS_WITH
               : at_end                               ? PN_OP_ENDS_WITH
                                                      : PN_OP_CONTAINS;
    if (stretches > 1 || underscores) p.like = like;
    return make_test(b, op, subject, p, out);
}

static pennon_status prepare_match(pn_binder *b, pn_term **call) {
    pn_op op = (*call)->op;
    pn_term **args = (*call)->args;
    for (size_t i = 0; op == PN_OP_ILIKE && i < 2; i++)
        PN_TRY(pn_bind_case_fold(b, args[i], &args[i]));
    if (pn_term_is_constant(args[0]) || !pn_term_holds(args[1], PN_VALUE_BYTES)) return PENNON_OK;
    if (op <= PN_OP_ILIKE) return bind_pattern(b, args[0], args[1]->value.bytes, call);
    return pn_bind_bytes_comparison(b, op, args[0], args[1], call);
}

static pennon_status like_row(pn_call *call) {
    return pn_call_return(call, pn_value_bool(matches(call->args[0].bytes, call->args[1].bytes)));
}

static pennon_status contains_row(pn_call *call) {
    pn_bytes text = call->args[0].bytes, part = call->args[1].bytes;
    if (text.size >= part.size && call->term->op != PN_OP_CONTAINS) {
        if (call->term->op == PN_OP_ENDS_WITH) text.data += text.size - part.size;
        text.size = part.size;
    }
    return pn_call_return(call, pn_value_bool(pn_find_text(text, 0, part) != SIZE_MAX));
}

const pn_function pn_match_functions[] = {
    {"like", "tt", PN_GIVES_BOOL, like_row, prepare_match, .op = PN_OP_LIKE},
    {"ilike", "tt", PN_GIVES_BOOL, like_row, prepare_match, .op = PN_OP_ILIKE},
    {"starts_with", "tt", PN_GIVES_BOOL, contains_row, prepare_match, .op = PN_OP_STARTS_WITH},
    {"ends_with", "tt", PN_GIVES_BOOL, contains_row, prepare_match, .op = PN_OP_ENDS_WITH},
    {"contains", "tt", PN_GIVES_BOOL, contains_row, prepare_match, .op = PN_OP_CONTAINS},
    {0},
};
