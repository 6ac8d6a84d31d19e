/* CSV with a header, quoted as RFC 4180 says. A null is an empty field and empty text is "". Nested
 * values are JSON. */
#include <inttypes.h>
#include <stdlib.h>

#include "print/escape.h"
#include "print/output.h"
#include "print/printer.h"

typedef struct csv {
    bool is_for_terminal;
    text scratch;
    uint64_t guarded; /* fields that got an apostrophe */
} csv;

/* Spreadsheets in some countries split at semicolons, and others at tabs. */
static bool needs_quotes(span field) {
    uint8_t found = field.size == 0;
    for (size_t i = 0; i < field.size; i++) {
        uint8_t c = (uint8_t)field.data[i];
        found |= (c == '"') | (c == ',') | (c == ';') | (c < ' ');
    }
    return found;
}

static bool is_signed_number(span field) {
    if (!is_one_of(field.data[0], "+-")) return false;
    for (size_t i = 1; i < field.size; i++)
        if (!is_digit(field.data[i]) && field.data[i] != '.') return false;
    return true;
}

/* Text that already has apostrophes before a formula gets one more, so that a reader can take
 * exactly one off every such field and have the text back. */
static bool needs_guard(span field) {
    while (field.size > 0 && field.data[0] == '\'') field = span_after(field, 1);
    while (field.size > 0 && (uint8_t)field.data[0] <= ' ') field = span_after(field, 1);
    if (field.size == 0) return false;
    char first = field.data[0];
    return (first == '=' || first == '+' || first == '-' || first == '@') &&
           !is_signed_number(field);
}

static void put_field(span field, bool is_guarded) {
    if (!is_guarded && !needs_quotes(field)) {
        put_span(&output, field);
        return;
    }
    put_char(&output, '"');
    if (is_guarded) put_char(&output, '\'');
    for (const char *quote; (quote = memchr(field.data, '"', field.size));) {
        size_t size = (size_t)(quote - field.data) + 1;
        put_span(&output, (span){field.data, size});
        put_char(&output, '"');
        field = span_after(field, size);
    }
    put_span(&output, field);
    put_char(&output, '"');
}

static void put_text_field(printer *to, span field) {
    csv *state = to->state;
    bool is_guarded = !to->options.is_raw && needs_guard(field);
    state->guarded += is_guarded;
    if (state->is_for_terminal) {
        state->scratch.size = 0;
        put_harmless(&state->scratch, field);
        field = text_span(&state->scratch);
    }
    put_field(field, is_guarded);
}

static void csv_begin(printer *to) {
    csv *state = to->state = allocate(1, sizeof *state);
    state->is_for_terminal = output_is_terminal();
    for (size_t i = 0; i < to->row_type.child_count; i++) {
        if (i > 0) put_char(&output, ',');
        put_text_field(to, span_of(to->row_type.children[i].name));
    }
    put_char(&output, '\n');
}

static void csv_row(printer *to, const value *row) {
    csv *state = to->state;
    for (size_t i = 0; i < row->column->child_count; i++) {
        if (i > 0) put_char(&output, ',');
        value cell = value_field(row, i);
        if (!value_resolve(&cell)) continue;
        if (cell.column->kind == KIND_TEXT) {
            put_text_field(to, value_bytes(&cell));
        } else if (is_nested(cell.column->kind)) {
            state->scratch.size = 0;
            put_json(&state->scratch, cell);
            put_field(text_span(&state->scratch), false);
        } else {
            put_scalar(&output, &cell, TIME_FULL);
        }
    }
    put_char(&output, '\n');
}

static void csv_end(printer *to) {
    csv *state = to->state;
    output_flush();
    if (state->guarded > 0 && !output_is_closed())
        warn("put an apostrophe before %" PRIu64 " %s that a spreadsheet would run as a formula; "
             "--raw writes text as it is",
             state->guarded, state->guarded == 1 ? "field" : "fields");
    text_release(&state->scratch);
    free(state);
}

const format csv_format = {.begin = csv_begin, .row = csv_row, .end = csv_end};
