/* What printing needs to know of a field, worked out once from its ArrowSchema. */
#ifndef CLI_PRINT_COLUMN_H
#define CLI_PRINT_COLUMN_H

#include "print/calendar.h"
#include "print/number.h"

typedef enum column_kind {
    KIND_NULL,
    KIND_BOOL,
    KIND_SIGNED,
    KIND_UNSIGNED,
    KIND_FLOAT,
    KIND_DECIMAL,
    KIND_DATE,
    KIND_TIME,
    KIND_TIMESTAMP,
    KIND_DURATION,
    KIND_TEXT,
    KIND_BINARY,
    KIND_FIXED_BINARY,
    KIND_LIST, /* also a map whose keys are not text: a list of its entries */
    KIND_FIXED_LIST,
    KIND_TEXT_MAP,
    KIND_STRUCT,
    KIND_DICTIONARY /* its one child describes the values */
} column_kind;

typedef struct column {
    const char *name; /* the schema's */
    text json_key;    /* the name in quotes, and a colon */
    column_kind kind;
    size_t width; /* bytes of a value, an offset or a key; items of a fixed list */
    int digits;   /* after the point: a decimal's scale, or a unit of time */
    float_format format;
    time_zone zone;
    size_t child_count;
    struct column *children;
} column;

/* `schema` outlives the result. */
column column_describe(const struct ArrowSchema *schema);
void column_release(column *described);

/* The column itself, or the values of a dictionary. */
static inline const column *column_values(const column *described) {
    while (described->kind == KIND_DICTIONARY) described = described->children;
    return described;
}

static inline bool is_number(column_kind kind) {
    return kind >= KIND_SIGNED && kind <= KIND_DECIMAL;
}
static inline bool is_nested(column_kind kind) { return kind >= KIND_LIST; }
/* Whether values have no bound on their length in print. */
static inline bool is_unbounded(column_kind kind) { return kind >= KIND_TEXT; }

/* Walks the metadata of an ArrowSchema: for (m = metadata_of(s); metadata_next(&m);) */
typedef struct metadata {
    span key;
    span value;
    const char *next;
    int32_t left;
} metadata;

metadata metadata_of(const struct ArrowSchema *schema);
bool metadata_next(metadata *entry);

#endif
