#include "parse/query.h"

#include <math.h>
#include <stdlib.h>

#include "parse/file.h"
#include "parse/list.h"
#include "parse/npy.h"

#define MINUS_SIGN "−"

static double read_number(const list *numbers, span word, text *scratch) {
    if (span_is(word, "...") || span_is(word, "…"))
        list_refuse(numbers, word.data,
                    "'%.*s' stands for numbers that were left out in print; give all of them",
                    quoted_size(word), word.data);
    bool is_typeset = span_starts_with(word, MINUS_SIGN);
    scratch->size = 0;
    if (is_typeset) put_char(scratch, '-');
    put_span(scratch, span_after(word, is_typeset ? strlen(MINUS_SIGN) : 0));
    char *end;
    double number = strtod(text_string(scratch), &end);
    if (end != scratch->data + scratch->size || !isfinite(number))
        list_refuse(numbers, word.data,
                    "'%.*s' is not a finite number; a query holds only numbers, as in 0.5,-1,2e-3",
                    quoted_size(word), word.data);
    return number;
}

static size_t row_length(const list *numbers, size_t first) {
    size_t end = first + 1;
    while (end < numbers->count && !numbers->items[end].starts_row) end++;
    return end - first;
}

static bool is_one_vector(const list *numbers, size_t dimension) {
    if (numbers->depth == 2) return false;
    if (row_length(numbers, 0) == numbers->count) return true;
    if (numbers->depth == 1) return false;
    if (numbers->count == dimension) return true;
    for (size_t i = 0; i < numbers->count; i++)
        if (!numbers->items[i].starts_row) return false;
    return dimension != 1;
}

static size_t common_row_length(const list *numbers) {
    size_t length = row_length(numbers, 0);
    for (size_t first = length; first < numbers->count; first += length) {
        if (row_length(numbers, first) != length)
            list_refuse(numbers, numbers->items[first].word.data,
                        "this vector has length %zu, but the first has length %zu; put each vector "
                        "on one line, or in brackets",
                        row_length(numbers, first), length);
    }
    return length;
}

/* pandas names columns 0, 1, 2 and so on, and writes those names unless it is told not to. */
static void refuse_numbered_heading(const list *numbers, const query *read) {
    if (numbers->depth > 0 || read->dimension < 3) return;
    for (size_t i = 0; i < read->dimension; i++) {
        span word = numbers->items[i].word;
        if (read->values[i] != (double)i || memchr(word.data, '.', word.size)) return;
    }
    list_refuse(numbers, numbers->items[0].word.data,
                "this line looks like a heading of column numbers; leave it out, as "
                "to_csv(header=False) does, or put each vector in brackets");
}

query parse_query(span source, const char *label, size_t dimension) {
    list numbers = list_parse(source, label);
    if (numbers.count == 0) wrong_call("%s holds no numbers; a query looks like 0.5,-1,2", label);
    query out = {.values = allocate(numbers.count, sizeof(double)), .dimension = numbers.count};
    text scratch = {0};
    for (size_t i = 0; i < numbers.count; i++)
        out.values[i] = read_number(&numbers, numbers.items[i].word, &scratch);
    if (!is_one_vector(&numbers, dimension)) {
        out.dimension = common_row_length(&numbers);
        out.count = numbers.count / out.dimension;
        refuse_numbered_heading(&numbers, &out);
    }
    text_release(&scratch);
    list_release(&numbers);
    return out;
}

query read_query_file(const char *path, size_t dimension) {
    const char *label = file_label(path);
    text content = read_file(path);
    query out;
    if (span_starts_with(text_span(&content), NPY_MAGIC)) {
        out = parse_npy(text_span(&content), label);
    } else {
        convert_to_utf8(&content, label);
        if (memchr(text_span(&content).data, '\0', content.size))
            wrong_call("%s is neither text nor a .npy file, as numpy.save() writes", label);
        out = parse_query(text_span(&content), label, dimension);
    }
    text_release(&content);
    return out;
}
