#include "parse/list.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_DEPTH = 2 };
static const char openers[] = "[({", closers[] = "])}";

typedef struct parser {
    list *out;
    size_t capacity;
    size_t depth;
    const char *opened[MAX_DEPTH];
    char separator; /* of the whole list, once two items have shown it: ',', ';' or ' ' */
    /* What has come since the last item. */
    const char *mark; /* a comma or a semicolon */
    bool had_line_end;
    bool had_opener;
} parser;

static bool is_line_end(const char *at, const char *end) {
    return *at == '\n' || (*at == '\r' && (at + 1 == end || at[1] != '\n'));
}

void list_refuse(const list *parsed, const char *at, const char *format, ...) {
    size_t line = 1, column = 1;
    for (const char *c = parsed->source.data; c < at; c++) {
        column += (*c & 0xc0) != 0x80;
        if (is_line_end(c, parsed->source.data + parsed->source.size)) line++, column = 1;
    }
    char problem[400];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(problem, sizeof problem, format, arguments);
    va_end(arguments);
    wrong_call("%s, line %zu, column %zu: %s", parsed->label, line, column, problem);
}

/* How many bytes at the start mean nothing. Copying from a web page brings no-break spaces. */
static size_t blank_size(span rest) {
    if (is_one_of(rest.data[0], " \t\r\n\"'")) return 1;
    if (span_starts_with(rest, "\xc2\xa0")) return 2;
    size_t size = 0;
    /* Not any #, since a spreadsheet saves a failed cell as #N/A. */
    if (span_starts_with(rest, "# "))
        while (size < rest.size && !is_one_of(rest.data[size], "\r\n")) size++;
    return size;
}

/* A spreadsheet saves an empty row as its separators alone. 0 for any other line. */
static size_t empty_row_size(span line) {
    size_t size = 0;
    while (size < line.size && is_one_of(line.data[size], ",; \t")) size++;
    return size == line.size || is_one_of(line.data[size], "\r\n") ? size : 0;
}

static size_t word_size(span rest) {
    size_t size = 1;
    while (size < rest.size && !is_one_of(rest.data[size], ",;[](){}") &&
           !blank_size(span_after(rest, size)))
        size++;
    return size;
}

static const char *separator_name(char separator) {
    return separator == ',' ? "commas" : separator == ';' ? "semicolons" : "spaces";
}

static void check_separator(parser *p, span word) {
    if (p->out->count == 0 || p->had_opener || p->had_line_end) return;
    char separator = *(p->mark ? p->mark : " ");
    if (!p->separator) p->separator = separator;
    if (separator != p->separator)
        list_refuse(p->out, p->mark ? p->mark : word.data,
                    "both %s and %s part the numbers; use one of them, with a point for decimals "
                    "and nothing between thousands",
                    separator_name(p->separator), separator_name(separator));
}

static void add_item(parser *p, span word) {
    list *out = p->out;
    if (out->count == 0 && !is_one_of(word.data[0], "0123456789+-.") && !(word.data[0] & 0x80))
        list_refuse(out, word.data, "'%.*s' is not a number; leave out headings and other text",
                    quoted_size(word), word.data);
    if (out->count == 0) out->depth = p->depth;
    if (p->depth != out->depth)
        list_refuse(out, word.data, "'%.*s' is not bracketed like the first item, '%.*s'",
                    quoted_size(word), word.data, quoted_size(out->items[0].word),
                    out->items[0].word.data);
    check_separator(p, word);
    if (out->count == p->capacity) {
        p->capacity = larger(2 * p->capacity, 64);
        out->items = reallocate(out->items, p->capacity, sizeof *out->items);
    }
    bool starts_row = out->count == 0 || (p->depth ? p->had_opener : p->had_line_end);
    out->items[out->count++] = (list_item){word, starts_row};
    p->mark = NULL;
    p->had_line_end = p->had_opener = false;
}

static void add_mark(parser *p, const char *at) {
    if (p->mark || p->had_opener || p->out->count == 0)
        list_refuse(p->out, at, "a number is missing before this '%c'", *at);
    p->mark = at;
}

static void open_bracket(parser *p, const char *at) {
    if (p->depth == MAX_DEPTH) list_refuse(p->out, at, "brackets nest more than two deep");
    p->opened[p->depth++] = at;
    p->had_opener = true;
}

static void close_bracket(parser *p, const char *at) {
    if (p->depth == 0 || *p->opened[p->depth - 1] != openers[strchr(closers, *at) - closers])
        list_refuse(p->out, at, "this '%c' closes no bracket", *at);
    if (p->had_opener && (p->depth > 1 || p->out->count > 0))
        list_refuse(p->out, at, "these brackets are empty");
    p->depth--;
    p->mark = NULL;
}

list list_parse(span source, const char *label) {
    list out = {.label = label, .source = source};
    parser p = {.out = &out};
    for (span rest = source; rest.size > 0;) {
        size_t size = blank_size(rest);
        if (size == 0 && p.depth == 0 &&
            (rest.data == source.data || is_one_of(rest.data[-1], "\r\n")))
            size = empty_row_size(rest);
        char c = rest.data[0];
        if (size > 0) {
            p.had_line_end |= c == '\n' || c == '\r';
        } else if (c == ',' || c == ';') {
            add_mark(&p, rest.data);
        } else if (is_one_of(c, openers)) {
            open_bracket(&p, rest.data);
        } else if (is_one_of(c, closers)) {
            close_bracket(&p, rest.data);
        } else {
            size = word_size(rest);
            add_item(&p, (span){rest.data, size});
        }
        rest = span_after(rest, larger(size, 1));
    }
    if (p.depth > 0) list_refuse(&out, p.opened[p.depth - 1], "this bracket is never closed");
    return out;
}

void list_release(list *parsed) { free(parsed->items); }
