/* A table for people to read.
 *
 * Rows are held back a page at a time, to see how wide their cells are. Text, bytes and nested
 * values are shortened to fit the terminal; numbers and times never are. If that is not enough,
 * columns are left out before the last, which is often the one asked for (_distance). When a later
 * page needs other widths, the heading is printed again. */
#include <stdlib.h>
#include <unistd.h>

#include "print/escape.h"
#include "print/output.h"
#include "print/printer.h"

enum {
    PAGE_ROWS = 1000,
    PAGE_BYTES = 1 << 20,
    GAP = 2,
    NARROWEST = 12,       /* to which a column is shortened */
    WIDEST_IN_FILE = 100, /* where no terminal sets a bound */
    BYTES_PER_CELL = 4    /* the most that a character of width 1 takes */
};

typedef struct table_column {
    text heading;
    bool is_right_aligned;
    bool can_shorten;
    bool lists_numbers;
    size_t wanted; /* by the widest value so far */
    size_t width;  /* 0: left out */
} table_column;

typedef struct table {
    size_t count;
    table_column *columns;
    size_t line_width;
    size_t widest_cell;
    bool has_heading;
    text page; /* the cells that are held back, each ended by a NUL */
    size_t page_rows;
    text scratch;
} table;

static void table_begin(printer *to) {
    table *t = to->state = allocate(1, sizeof *t);
    size_t width = to->options.is_whole ? 0 : terminal_width(STDOUT_FILENO);
    t->line_width = width ? width : SIZE_MAX;
    t->widest_cell = width ? width : to->options.is_whole ? UINT32_MAX : WIDEST_IN_FILE;
    t->count = to->row_type.child_count;
    t->columns = allocate(t->count, sizeof *t->columns);
    for (size_t i = 0; i < t->count; i++) {
        const column *field = &to->row_type.children[i];
        table_column *c = &t->columns[i];
        put_one_line(&c->heading, span_of(field->name));
        const column *values = column_values(field);
        bool is_list = values->kind == KIND_LIST || values->kind == KIND_FIXED_LIST;
        c->is_right_aligned = is_number(values->kind);
        c->can_shorten = is_unbounded(values->kind);
        c->lists_numbers = is_list && is_number(values->children->kind);
    }
}

/* The column's width if what can be shortened gets at most `bound`. Headings give way last. */
static size_t width_within(const table_column *c, size_t bound) {
    size_t heading = smaller(display_width(text_span(&c->heading)), 2 * bound);
    size_t values = c->can_shorten ? smaller(c->wanted, bound) : c->wanted;
    return larger(larger(heading, values), 1);
}

/* With the first `leading` columns and the last. An ellipsis stands for those between. */
static bool fits(const table *t, size_t leading, size_t bound) {
    size_t width = width_within(&t->columns[t->count - 1], bound);
    if (leading + 1 < t->count) width += 1 + GAP;
    for (size_t i = 0; i < leading && width <= t->line_width; i++)
        width += width_within(&t->columns[i], bound) + GAP;
    return width <= t->line_width;
}

/* Returns whether any width changed. */
static bool lay_out(table *t) {
    size_t leading = smaller(t->count - 1, t->line_width / (1 + GAP));
    while (leading > 0 && !fits(t, leading, NARROWEST)) leading--;
    size_t bound = 1;
    for (size_t too_wide = t->widest_cell + 1; bound + 1 < too_wide;) {
        size_t middle = bound + (too_wide - bound) / 2;
        *(fits(t, leading, middle) ? &bound : &too_wide) = middle;
    }

    bool changed = false;
    for (size_t i = 0; i < t->count; i++) {
        table_column *c = &t->columns[i];
        size_t width = i < leading || i + 1 == t->count ? width_within(c, bound) : 0;
        changed |= width != c->width;
        c->width = width;
    }
    return changed;
}

/* As put_fitted(), but it cuts between numbers: the start of 1.5e-07 would mislead. */
static size_t put_fitted_numbers(text *out, span list, size_t width) {
    if (width < 3 || !span_starts_with(list, "[") || display_width(list) <= width)
        return put_fitted(out, list, width);
    size_t kept = 1;
    for (size_t i = 1; i + 4 <= width && (uint8_t)list.data[i] < 0x80; i++)
        if (list.data[i] == ',') kept = i + 2;
    put_span(out, (span){list.data, kept});
    put_string(out, ELLIPSIS "]");
    return kept + 2;
}

static void put_cell(table *t, size_t i, span content) {
    const table_column *c = &t->columns[i];
    bool is_last = i + 1 == t->count;
    if (c->width == 0) {
        if (i == 0 || t->columns[i - 1].width > 0) put_string(&output, ELLIPSIS "  ");
        return;
    }
    t->scratch.size = 0;
    size_t used =
        (c->lists_numbers ? put_fitted_numbers : put_fitted)(&t->scratch, content, c->width);
    size_t padding = c->width - used;
    if (c->is_right_aligned) put_repeated(&output, ' ', padding);
    put_span(&output, text_span(&t->scratch));
    if (!is_last) put_repeated(&output, ' ', c->is_right_aligned ? GAP : padding + GAP);
    if (is_last) put_char(&output, '\n');
}

static void put_heading(table *t) {
    if (t->has_heading) put_char(&output, '\n');
    t->has_heading = true;
    for (size_t i = 0; i < t->count; i++) put_cell(t, i, text_span(&t->columns[i].heading));
    text rule = {0};
    for (size_t i = 0; i < t->count; i++) {
        rule.size = 0;
        for (size_t cell = 0; cell < t->columns[i].width; cell++) put_string(&rule, "─");
        put_cell(t, i, text_span(&rule));
    }
    text_release(&rule);
}

static void put_page(table *t) {
    if (t->count > 0 && lay_out(t)) put_heading(t);
    const char *next = t->page.data;
    for (; t->page_rows > 0; t->page_rows--) {
        for (size_t i = 0; i < t->count; i++) {
            span content = span_of(next);
            put_cell(t, i, content);
            next += content.size + 1;
        }
    }
    t->page.size = 0;
}

static void table_row(printer *to, const value *row) {
    table *t = to->state;
    for (size_t i = 0; i < t->count; i++) {
        size_t start = t->page.size;
        put_brief(&t->page, value_field(row, i), t->widest_cell * BYTES_PER_CELL);
        size_t width = display_width(span_after(text_span(&t->page), start));
        t->columns[i].wanted = larger(t->columns[i].wanted, width);
        put_char(&t->page, '\0');
    }
    if (++t->page_rows == PAGE_ROWS || t->page.size >= PAGE_BYTES) put_page(t);
}

static void table_flush(printer *to) {
    table *t = to->state;
    if (t->page_rows > 0) put_page(t);
}

static void put_summary(const table *t, uint64_t rows) {
    size_t shown = 0;
    for (size_t i = 0; i < t->count; i++) shown += t->columns[i].width > 0;
    put_grouped(&output, rows);
    put_string(&output, rows == 1 ? " row" : " rows");
    if (shown < t->count)
        put_format(&output, ", %zu of %zu columns; --columns picks others", shown, t->count);
    put_char(&output, '\n');
}

static void table_end(printer *to) {
    table *t = to->state;
    put_page(t);
    if (!to->options.is_whole) put_summary(t, to->rows);
    for (size_t i = 0; i < t->count; i++) text_release(&t->columns[i].heading);
    free(t->columns);
    text_release(&t->page);
    text_release(&t->scratch);
    free(t);
}

const format table_format = {
    .begin = table_begin, .row = table_row, .flush = table_flush, .end = table_end};
