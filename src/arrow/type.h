/* Arrow types and fields. They are plain data in an arena, and never change once built. A schema
 * is a field of type struct. */
#ifndef PN_ARROW_TYPE_H
#define PN_ARROW_TYPE_H

#include "base/alloc.h"
#include "base/text.h"

/* Whatever builds a type from outside input refuses deeper ones, so others may recurse freely. */
enum { PN_MAX_TYPE_DEPTH = 128 };

typedef enum pn_type_id {
    PN_NULL,
    PN_BOOL,
    PN_INT8,
    PN_INT16,
    PN_INT32,
    PN_INT64,
    PN_UINT8,
    PN_UINT16,
    PN_UINT32,
    PN_UINT64,
    PN_FLOAT16,
    PN_FLOAT32,
    PN_FLOAT64,
    PN_DECIMAL128,
    PN_DECIMAL256,
    PN_DATE32,
    PN_DATE64,
    PN_TIME32,
    PN_TIME64,
    PN_TIMESTAMP,
    PN_DURATION,
    PN_FIXED_BINARY,
    PN_STRING,
    PN_LARGE_STRING,
    PN_BINARY,
    PN_LARGE_BINARY,
    PN_LIST,       /* one child: the item */
    PN_LARGE_LIST, /* likewise */
    PN_FIXED_LIST, /* likewise */
    PN_MAP,        /* one child: a struct of key and value */
    PN_STRUCT,
    PN_DICTIONARY /* one child: the values */
} pn_type_id;

typedef enum pn_time_unit { PN_SECOND, PN_MILLI, PN_MICRO, PN_NANO } pn_time_unit;

typedef struct pn_field pn_field;

/* Members that do not apply to `id` are zero. */
typedef struct pn_type {
    pn_type_id id;
    uint32_t size;     /* bytes of a fixed binary; items of a fixed list */
    int32_t precision; /* of a decimal */
    int32_t scale;
    pn_time_unit unit;
    const char *zone; /* of a timestamp; NULL for none */
    pn_type_id key;   /* of a dictionary: an integer type */
    bool ordered;     /* a dictionary's values, or a map's keys */
    size_t child_count;
    const pn_field *children;
} pn_type;

typedef struct pn_metadata {
    pn_bytes key;
    pn_bytes value;
} pn_metadata;

/* A field that no Lance field stands behind, such as the item of a list of fixed size. */
#define PN_NO_FIELD_ID (-1)

/* An extension type is its storage type with ARROW:extension:name in the metadata. */
struct pn_field {
    const char *name;
    int32_t id; /* Lance's field id */
    bool nullable;
    bool is_jsonb; /* it is text, which the table stores as binary JSON */
    pn_type type;
    size_t metadata_count;
    const pn_metadata *metadata;
};

static inline bool pn_is_signed(pn_type_id id) { return id >= PN_INT8 && id <= PN_INT64; }
static inline bool pn_is_unsigned(pn_type_id id) { return id >= PN_UINT8 && id <= PN_UINT64; }
static inline bool pn_is_integer(pn_type_id id) { return id >= PN_INT8 && id <= PN_UINT64; }
static inline bool pn_is_float(pn_type_id id) { return id >= PN_FLOAT16 && id <= PN_FLOAT64; }
static inline bool pn_is_decimal(pn_type_id id) {
    return id == PN_DECIMAL128 || id == PN_DECIMAL256;
}
static inline bool pn_is_string(pn_type_id id) { return id == PN_STRING || id == PN_LARGE_STRING; }
static inline bool pn_is_binary(pn_type_id id) { return id == PN_BINARY || id == PN_LARGE_BINARY; }
static inline bool pn_is_list(pn_type_id id) { return id >= PN_LIST && id <= PN_FIXED_LIST; }

static inline int64_t pn_ticks_per_second(pn_time_unit unit) {
    return unit == PN_SECOND  ? 1
           : unit == PN_MILLI ? 1000
           : unit == PN_MICRO ? 1000000
                              : 1000000000;
}

/* Bytes of a value, for the types from PN_INT8 to PN_FIXED_BINARY; otherwise 0. */
size_t pn_type_width(const pn_type *type);

/* Compares shapes and the names of struct fields, but not nullability, metadata or item names. */
bool pn_type_equal(const pn_type *a, const pn_type *b);

/* Without parameters, such as "timestamp". */
const char *pn_type_id_name(pn_type_id id);

/* As people know it from pyarrow, such as "fixed_size_list<float>[128]". */
void pn_type_print(const pn_type *type, pn_text *out);

/* The same for a message, cut short if need be: pn_invalid(error, "%s", pn_type_name(t).text). */
typedef struct pn_type_label {
    char text[200];
} pn_type_label;
pn_type_label pn_type_name(const pn_type *type);

/* The value under `key`; its data is NULL if there is none. */
pn_bytes pn_field_metadata(const pn_field *field, const char *key);
bool pn_field_is_extension(const pn_field *field, const char *name);

/* A deep copy. */
PN_STATUS pn_field_copy(pn_arena *arena, const pn_field *field, pn_field *out, pennon_error *error);

/* The child of a struct that `name` means: the exact match, else the only one that differs in the
 * case of ASCII letters. Otherwise NULL, and `error` says what exists; `noun` is what that message
 * calls a child, such as "column". */
const pn_field *pn_struct_find(const pn_type *type, const char *name, const char *noun,
                               pennon_error *error);

#endif
