/* Cuts a list of numbers, as people type it or programs print it, into its items.
 *
 * Items are parted by commas, semicolons, blanks or line ends. Brackets of any shape may enclose a
 * list, or a list of lists. Quotes are ignored, and so is a line from "# " on. A list that mixes
 * its separators is refused, because "0,5 1,5" and "1,000 2,000" hold two numbers or four. */
#ifndef CLI_PARSE_LIST_H
#define CLI_PARSE_LIST_H

#include "text.h"

typedef struct list_item {
    span word;
    /* Whether it is the first within its brackets or, where there are none, on its line. */
    bool starts_row;
} list_item;

typedef struct list {
    const char *label; /* the option or the file, for messages */
    span source;
    list_item *items;
    size_t count;
    size_t depth; /* of the brackets around every item: 0, 1 or 2 */
} list;

/* The list points into `source`, and may be empty. */
list list_parse(span source, const char *label);
void list_release(list *parsed);

/* Ends the command with a message that names the line and column of `at`. */
PRINTF(3, 4)
_Noreturn void list_refuse(const list *parsed, const char *at, const char *format, ...);

/* For "%.*s": how much of a word a message quotes. */
static inline int quoted_size(span word) { return (int)smaller(word.size, 40); }

#endif
