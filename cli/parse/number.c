#include "parse/number.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

#include "parse/file.h"
#include "parse/list.h"

/* Digits, which underscores may group. False if there is anything else, or too much. */
static bool read_whole(span word, uint64_t *out) {
    *out = 0;
    for (size_t i = 0; i < word.size; i++) {
        if (word.data[i] == '_' && i > 0 && i + 1 < word.size) continue;
        if (!is_digit(word.data[i]) || __builtin_mul_overflow(*out, 10, out) ||
            __builtin_add_overflow(*out, word.data[i] - '0', out))
            return false;
    }
    return word.size > 0;
}

uint64_t parse_whole_number(const char *word, const char *label, uint64_t least) {
    uint64_t number;
    if (read_whole(span_of(word), &number) && number >= least) return number;
    if (number > UINT32_MAX || strspn(word, "0123456789") >= 20)
        wrong_call("%s takes a whole number below 2^64, not '%s'", label, word);
    wrong_call("%s takes a whole number of %" PRIu64 " or more, not '%s'", label, least, word);
}

/* 0 for no unit of ours. */
static double bytes_in_unit(const char *unit) {
    static const char prefixes[] = "KMGT";
    if (!unit[0] || strcasecmp(unit, "B") == 0) return 1;
    const char *prefix = strchr(prefixes, toupper((unsigned char)unit[0]));
    bool is_decimal = strcasecmp(unit + 1, "B") == 0;
    if (!prefix || (unit[1] && !is_decimal && strcasecmp(unit + 1, "iB") != 0)) return 0;
    double bytes = 1;
    for (const char *p = prefixes; p <= prefix; p++) bytes *= is_decimal ? 1000 : 1024;
    return bytes;
}

uint64_t parse_byte_size(const char *word, const char *label) {
    char *end;
    double number = strtod(word, &end);
    bool is_plain = (size_t)(end - word) == strspn(word, "0123456789.");
    double bytes = number * bytes_in_unit(end + strspn(end, " "));
    if (!is_plain || !(bytes >= 1 && bytes < 0x1p63))
        wrong_call("%s takes a size such as 500000, 64MB or 1.5GiB, not '%s'", label, word);
    return (uint64_t)bytes;
}

uint64_t parse_age(const char *word, const char *label) {
    static const char units[] = "smhd";
    static const double seconds[] = {1, 60, 3600, 86400};
    if (strcmp(word, "0") == 0) return 0;
    char *end;
    double number = strtod(word, &end);
    const char *unit = end[0] && !end[1] ? strchr(units, end[0]) : NULL;
    if (!unit || end == word || (size_t)(end - word) != strspn(word, "0123456789."))
        wrong_call("%s takes an age such as 90s, 30m, 12h or 14d, not '%s'", label, word);
    double nanoseconds = number * seconds[unit - units] * 1e9;
    return nanoseconds < 0x1p63 ? (uint64_t)nanoseconds : INT64_MAX;
}

static uint64_t read_row(const list *rows, size_t i) {
    span word = rows->items[i].word;
    uint64_t row;
    if (!read_whole(word, &row))
        list_refuse(rows, word.data,
                    "'%.*s' is not a row; write whole numbers from 0, as in 3,1,4, or for a range "
                    "use scan with --offset and --limit",
                    quoted_size(word), word.data);
    if (word.size == 3 && word.data[0] == '0' && i > 0 && word.data[-1] == ',')
        list_refuse(rows, word.data,
                    "',%.3s' looks like a part of a larger number; write nothing between thousands",
                    word.data);
    return row;
}

uint64_t *parse_rows(const char *argument, const char *label, uint64_t *count) {
    bool is_piped = strcmp(argument, "-") == 0;
    text piped = is_piped ? read_text_file(argument) : (text){0};
    list rows = list_parse(is_piped ? text_span(&piped) : span_of(argument), label);
    /* A pipeline may find nothing, but an empty argument is more likely an unset variable. */
    if (!is_piped && !argument[0]) wrong_call("%s is empty; write a list such as 3,1,4", label);
    uint64_t *numbers = allocate(rows.count, sizeof *numbers);
    for (size_t i = 0; i < rows.count; i++) numbers[i] = read_row(&rows, i);
    *count = rows.count;
    list_release(&rows);
    text_release(&piped);
    return numbers;
}
