/* Printing text that someone else wrote. */
#ifndef CLI_PRINT_ESCAPE_H
#define CLI_PRINT_ESCAPE_H

#include "text.h"

#define ELLIPSIS "…"

/* Spells out what a terminal would obey: control characters and changes of writing direction as
 * \u001b, and bytes that are not UTF-8 as \xff. Line ends and tabs stay, and JSON stays JSON. */
void put_harmless(text *out, span bytes);
/* The same on one line: line ends and tabs become \n and \t. */
void put_one_line(text *out, span bytes);

/* In quotes. `string` is UTF-8. */
void put_json_string(text *out, span string);

/* The terminal cells that harmless text of one line takes. */
size_t display_width(span string);
/* Puts such text, ending it early with an ellipsis if it is over `width`. Returns the cells used.
 */
size_t put_fitted(text *out, span string, size_t width);

#endif
