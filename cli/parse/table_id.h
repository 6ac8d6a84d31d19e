/* The name of a table or a namespace in a catalog: levels parted by dots. Backticks go around a
 * level that holds a dot, and its own backticks are doubled. */
#ifndef CLI_PARSE_TABLE_ID_H
#define CLI_PARSE_TABLE_ID_H

#include "parse/columns.h"

/* NULL and "" have no levels. */
name_list parse_table_id(const char *argument);

#endif
