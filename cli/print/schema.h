/* A table's schema as output. */
#ifndef CLI_PRINT_SCHEMA_H
#define CLI_PRINT_SCHEMA_H

#include "print/printer.h"

/* As a list for people, as the JSON that --schema reads, or as an Arrow stream without batches. */
void print_schema(const struct ArrowSchema *schema, format_id id);

#endif
