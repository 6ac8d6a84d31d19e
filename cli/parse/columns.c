#include "parse/columns.h"

#include <stdlib.h>

#define BLANKS " \t\r\n"

static bool is_column(const struct ArrowSchema *table, span name) {
    for (int64_t i = 0; i < table->n_children; i++)
        if (span_is(name, table->children[i]->name)) return true;
    return false;
}

static void add_name(name_list *columns, span name) {
    char *copy = allocate(name.size + 1, 1);
    memcpy(copy, name.data, name.size);
    columns->names = reallocate(columns->names, columns->count + 1, sizeof *columns->names);
    columns->names[columns->count++] = copy;
}

/* A column's own name, in which the library must not see a path. */
static void add_whole_name(name_list *columns, const char *name) {
    if (!strpbrk(name, ".`")) {
        add_name(columns, span_of(name));
        return;
    }
    text quoted = {0};
    put_char(&quoted, '`');
    for (; *name; name++) put_repeated(&quoted, *name, *name == '`' ? 2 : 1);
    put_char(&quoted, '`');
    add_name(columns, text_span(&quoted));
    text_release(&quoted);
}

/* Puts what the quote at `at` encloses, in which a doubled quote is one. Returns what follows. */
static const char *read_quoted(const char *at, text *name) {
    char quote = *at;
    for (const char *c = at + 1; *c; c++) {
        if (*c == quote && *++c != quote) return c;
        put_char(name, *c);
    }
    wrong_call("--columns: the quote is never closed in %s; add one after the name", at);
}

/* Where the item at `at` ends. A quote counts only at the start of a name or of a nested field. */
static const char *item_end(const char *at) {
    text unused = {0};
    for (bool starts_name = true; *at && *at != ',';) {
        bool is_quoted = starts_name && is_one_of(*at, "`\"");
        starts_name = *at == '.';
        at = is_quoted ? read_quoted(at, &unused) : at + 1;
    }
    text_release(&unused);
    return at;
}

/* The library reads paths such as a.`b.c` itself, so only quotes around a whole item come off. */
static void add_item(name_list *columns, span item, const struct ArrowSchema *table) {
    text name = {0};
    if (is_one_of(item.data[0], "`\"") && read_quoted(item.data, &name) == item.data + item.size) {
        add_whole_name(columns, text_string(&name));
    } else if (span_is(item, "*") && !is_column(table, item)) {
        for (int64_t i = 0; i < table->n_children; i++)
            add_whole_name(columns, table->children[i]->name);
    } else {
        add_name(columns, item);
    }
    text_release(&name);
}

name_list parse_columns(const char *argument, const struct ArrowSchema *table) {
    name_list columns = {0};
    if (is_column(table, span_of(argument))) {
        add_name(&columns, span_of(argument));
        return columns;
    }
    const char *at = argument + strspn(argument, BLANKS);
    do {
        const char *end = item_end(at);
        span item = {at, (size_t)(end - at)};
        while (item.size > 0 && is_one_of(at[item.size - 1], BLANKS)) item.size--;
        if (item.size == 0)
            wrong_call("--columns: name %zu is missing from '%s'; write a list such as id,title",
                       columns.count + 1, argument);
        add_item(&columns, item, table);
        at = end + (*end == ',');
        at += strspn(at, BLANKS);
    } while (*at);
    return columns;
}

void name_list_add(name_list *columns, const char *name) {
    span trimmed = span_of(name + strspn(name, BLANKS));
    while (trimmed.size > 0 && is_one_of(trimmed.data[trimmed.size - 1], BLANKS)) trimmed.size--;
    add_name(columns, trimmed);
}

name_list parse_values(const char *argument) {
    name_list values = {0};
    for (const char *at = argument; *(at += strspn(at, BLANKS)); at += *at == ',') {
        span item = {at, 0};
        for (bool is_quoted = false; *at && (is_quoted || *at != ','); at++, item.size++)
            is_quoted ^= *at == '`';
        while (item.size > 0 && is_one_of(item.data[item.size - 1], BLANKS)) item.size--;
        add_name(&values, item);
    }
    return values;
}

void name_list_release(name_list *columns) {
    for (size_t i = 0; i < columns->count; i++) free(columns->names[i]);
    free(columns->names);
}
