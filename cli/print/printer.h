/* Prints batches to standard output, in one of the formats. */
#ifndef CLI_PRINT_PRINTER_H
#define CLI_PRINT_PRINTER_H

#include "print/value.h"

typedef enum format_id {
    FORMAT_TABLE,
    FORMAT_CSV,
    FORMAT_JSONL,
    FORMAT_JSON,
    FORMAT_ARROW
} format_id;

typedef struct print_options {
    format_id format;
    bool is_raw;   /* csv: text that looks like a formula is left as it is */
    bool is_whole; /* table: nothing is shortened to fit, and the rows are not counted */
} print_options;

typedef struct printer {
    print_options options;
    const struct format *format;
    const struct ArrowSchema *schema;
    column row_type; /* in the formats that print rows */
    uint64_t rows;   /* printed before the present one */
    void *state;     /* the format's */
} printer;

/* A format has either `row` or `batch`, and may have `flush`. */
typedef struct format {
    void (*begin)(printer *to);
    void (*row)(printer *to, const value *row);
    void (*batch)(printer *to, const struct ArrowArray *batch);
    void (*flush)(printer *to); /* gives up the rows that it holds back */
    void (*end)(printer *to);
} format;

extern const format table_format, csv_format;

/* `schema` outlives the printer. */
void printer_begin(printer *to, const struct ArrowSchema *schema, print_options options);
void printer_print(printer *to, const struct ArrowArray *batch);
/* Writes out every row so far, for when the next may be long in coming, or never come. */
void printer_flush(printer *to);
void printer_end(printer *to);

#endif
