/* The value of --columns: names parted by commas. Backticks or double quotes go around a name that
 * holds a comma, or starts or ends with a space. A * stands for all the table's columns. */
#ifndef CLI_PARSE_COLUMNS_H
#define CLI_PARSE_COLUMNS_H

#include "text.h"

typedef struct name_list {
    char **names;
    size_t count;
} name_list;

name_list parse_columns(const char *argument, const struct ArrowSchema *table);
/* Adds a name as it is, without the blanks around it. */
void name_list_add(name_list *columns, const char *name);
/* The value of --values or --on: items parted by the commas outside backticks. */
name_list parse_values(const char *argument);
void name_list_release(name_list *columns);

#endif
