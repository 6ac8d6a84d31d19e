/* A few named facts, printed a line each for people and as one row in the other formats. */
#ifndef CLI_PRINT_RECORD_H
#define CLI_PRINT_RECORD_H

#include "print/printer.h"

typedef enum fact_type { FACT_TEXT, FACT_NUMBER, FACT_BOOL, FACT_TIME } fact_type;

typedef struct fact {
    const char *name;
    fact_type type;
    const char *text; /* NULL is a null, which people are not shown */
    uint64_t number;  /* for a time, nanoseconds of Unix time */
} fact;

void print_record(const fact *facts, size_t count, print_options options);

#endif
