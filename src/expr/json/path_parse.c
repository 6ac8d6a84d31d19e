/* Parsing a path, by recursive descent. */
#include "expr/json/path.h"
#include "expr/scan.h"

/* Of steps and conditions in all, since each is a level of recursion. */
enum { MOST_PARTS = 128 };

typedef struct parser {
    pn_bytes text, rest;
    pn_arena *arena;
    size_t parts;
    pennon_error *error;
} parser;

static pennon_status expected(const parser *p, const char *what) {
    return pn_invalid(p->error, "the JSON path '%.*s' is malformed: expected %s at byte %zu",
                      (int)pn_min(p->text.size, 100), p->text.data, what,
                      p->text.size - p->rest.size + 1);
}

static pennon_status refuse_expression(const parser *p) {
    return pn_unsupported(p->error, PENNON_REASON_FILTER,
                          "the JSON path '%.*s' has arithmetic, or a condition outside ? (...); "
                          "write that in SQL, and put a key with such characters in double quotes",
                          (int)pn_min(p->text.size, 100), p->text.data);
}

static bool take(parser *p, const char *word) {
    pn_skip_blanks(&p->rest);
    return pn_take_word(&p->rest, word);
}

static bool is_next(parser *p, const char *one_of) {
    pn_skip_blanks(&p->rest);
    return p->rest.size && *p->rest.data && strchr(one_of, *p->rest.data);
}

static pennon_status count_part(parser *p) {
    if (++p->parts <= MOST_PARTS) return PENNON_OK;
    return pn_unsupported(p->error, PENNON_REASON_LIMIT, "a JSON path has more than %d parts",
                          MOST_PARTS);
}

/* Takes `size` bytes that are a value in JSON. */
static pennon_status take_json(parser *p, size_t size, pn_jsonb *out) {
    pn_buffer scratch = {0}, document = {0};
    pennon_status status =
        pn_jsonb_write_text((pn_bytes){p->rest.data, size}, &scratch, &document, p->error);
    const char *kept =
        status == PENNON_OK ? pn_arena_copy(p->arena, document.data, document.size) : NULL;
    if (status == PENNON_OK)
        status =
            kept ? pn_jsonb_root((pn_bytes){(const uint8_t *)kept, document.size}, out, p->error)
                 : pn_out_of_memory(p->error);
    pn_buffer_release(&scratch);
    pn_buffer_release(&document);
    pn_skip(&p->rest, size);
    return status;
}

static pennon_status take_string(parser *p, pn_jsonb *out) {
    size_t size = 1;
    while (size < p->rest.size && p->rest.data[size] != '"')
        size += 1 + (p->rest.data[size] == '\\');
    return size < p->rest.size ? take_json(p, size + 1, out) : expected(p, "a closing quote");
}

static pennon_status take_key(parser *p, pn_bytes *out) {
    if (is_next(p, "\"")) {
        pn_jsonb string = {0};
        PN_TRY(take_string(p, &string));
        *out = string.bytes;
        return PENNON_OK;
    }
    size_t size = 0;
    while (size < p->rest.size && !strchr(" ,.:{}[]()?@$|<>!=+-*/%\"'\\", p->rest.data[size]))
        size++;
    if (size == 0) return expected(p, "a key");
    *out = (pn_bytes){(const uint8_t *)pn_arena_copy(p->arena, p->rest.data, size), size};
    pn_skip(&p->rest, size);
    return out->data ? PENNON_OK : pn_out_of_memory(p->error);
}

static pennon_status take_index(parser *p, pn_json_index *out) {
    out->is_from_last = take(p, "last");
    const bool negative = take(p, "-"), has_sign = negative || take(p, "+");
    pn_skip_blanks(&p->rest);
    if (!pn_take_digits(&p->rest, 10, &out->offset) && (has_sign || !out->is_from_last))
        return expected(p, "an index");
    if (negative) out->offset = -out->offset;
    return PENNON_OK;
}

static pennon_status take_ranges(parser *p, const char *close, const pn_json_range **out) {
    do {
        pn_json_range *range = PN_NEW(p->arena, pn_json_range, 1);
        if (!range) return pn_out_of_memory(p->error);
        PN_TRY(take_index(p, &range->from));
        range->to = range->from;
        if (take(p, "to")) PN_TRY(take_index(p, &range->to));
        *out = range;
        out = &range->next;
    } while (*close == ']' && take(p, ","));
    return take(p, close) ? PENNON_OK : expected(p, close);
}

static pennon_status take_condition(parser *p, pn_op op, const pn_json_condition **out);

static pennon_status take_step(parser *p, pn_json_step *out) {
    if (take(p, "?")) {
        out->kind = PN_JSON_FILTER;
        if (!take(p, "(")) return expected(p, "(");
        PN_TRY(take_condition(p, PN_OP_OR, &out->condition));
        return take(p, ")") ? PENNON_OK : expected(p, ")");
    }
    if (take(p, ".**")) {
        out->kind = PN_JSON_DESCENDANTS;
        return take(p, "{") ? take_ranges(p, "}", &out->ranges) : PENNON_OK;
    }
    out->kind = take(p, ".*") ? PN_JSON_MEMBERS : PN_JSON_KEY;
    if (out->kind == PN_JSON_MEMBERS) return PENNON_OK;
    if (!take(p, "[")) {
        if (!take(p, ".")) (void)take(p, ":");
        return take_key(p, &out->key);
    }
    if (is_next(p, "\"")) {
        PN_TRY(take_key(p, &out->key));
    } else {
        out->kind = take(p, "*") ? PN_JSON_ELEMENTS : PN_JSON_RANGES;
        if (out->kind == PN_JSON_RANGES) return take_ranges(p, "]", &out->ranges);
    }
    return take(p, "]") ? PENNON_OK : expected(p, "]");
}

/* With `has_first`, the first may be a key without its dot. */
static pennon_status take_steps(parser *p, bool has_first, const pn_json_step **out) {
    for (*out = NULL; has_first || is_next(p, ".:[?"); has_first = false) {
        pn_json_step *step = PN_NEW(p->arena, pn_json_step, 1);
        if (!step) return pn_out_of_memory(p->error);
        PN_TRY(count_part(p));
        PN_TRY(take_step(p, step));
        *out = step;
        out = &step->next;
    }
    return PENNON_OK;
}

static pennon_status take_operand(parser *p, pn_json_operand *out) {
    out->start = take(p, "$") ? '$' : take(p, "@") ? '@' : 0;
    if (out->start) {
        PN_TRY(take_steps(p, false, &out->steps));
    } else if (is_next(p, "\"")) {
        PN_TRY(take_string(p, &out->literal));
    } else {
        size_t size = 0;
        while (size < p->rest.size &&
               (pn_is_letter(p->rest.data[size]) ||
                (p->rest.data[size] && strchr("0123456789.+-", p->rest.data[size]))))
            size++;
        PN_TRY(size ? take_json(p, size, &out->literal) : expected(p, "a path or a value"));
    }
    return is_next(p, "+-*/%") ? refuse_expression(p) : PENNON_OK;
}

static pennon_status take_test(parser *p, pn_json_condition *out) {
    static const struct {
        const char *word;
        pn_op op;
    } tests[] = {{"==", PN_OP_EQUAL},     {"!=", PN_OP_NOT_EQUAL},
                 {"<>", PN_OP_NOT_EQUAL}, {"<=", PN_OP_LESS_EQUAL},
                 {"<", PN_OP_LESS},       {">=", PN_OP_GREATER_EQUAL},
                 {">", PN_OP_GREATER},    {"starts with", PN_OP_STARTS_WITH}};
    if (take(p, "exists")) {
        out->op = PN_OP_TRUE;
        if (!take(p, "(") || !is_next(p, "$@")) return expected(p, "a path in brackets");
        PN_TRY(take_operand(p, &out->operands[0]));
        return take(p, ")") ? PENNON_OK : expected(p, ")");
    }
    PN_TRY(take_operand(p, &out->operands[0]));
    for (size_t i = 0; i < PN_COUNT(tests); i++) {
        out->op = tests[i].op;
        if (take(p, tests[i].word)) return take_operand(p, &out->operands[1]);
    }
    return expected(p, "a comparison");
}

static pennon_status take_atom(parser *p, const pn_json_condition **out) {
    PN_TRY(count_part(p));
    if (take(p, "(")) {
        PN_TRY(take_condition(p, PN_OP_OR, out));
        return take(p, ")") ? PENNON_OK : expected(p, ")");
    }
    pn_json_condition *test = PN_NEW(p->arena, pn_json_condition, 1);
    *out = test;
    return test ? take_test(p, test) : pn_out_of_memory(p->error);
}

/* A chain of || or of &&. */
static pennon_status take_condition(parser *p, pn_op op, const pn_json_condition **out) {
    PN_TRY(op == PN_OP_OR ? take_condition(p, PN_OP_AND, out) : take_atom(p, out));
    if (!take(p, op == PN_OP_OR ? "||" : "&&")) return PENNON_OK;
    pn_json_condition *both = PN_NEW(p->arena, pn_json_condition, 1);
    if (!both) return pn_out_of_memory(p->error);
    *both = (pn_json_condition){op, .conditions = {*out}};
    *out = both;
    return take_condition(p, op, &both->conditions[1]);
}

pennon_status pn_json_path_parse(pn_bytes text, pn_arena *arena, const pn_json_step **out,
                                 pennon_error *error) {
    parser p = {text, text, arena, .error = error};
    if (is_next(&p, "+-(")) return refuse_expression(&p);
    const bool has_root = take(&p, "$");
    PN_TRY(take_steps(&p, !has_root && p.rest.size, out));
    if (is_next(&p, "+-*/%=!<>(") || take(&p, "starts with")) return refuse_expression(&p);
    return p.rest.size ? expected(&p, "'.', '[' or the end") : PENNON_OK;
}
