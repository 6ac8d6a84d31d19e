/* One value of any type, for constants and for operations that go row by row.
 *
 * A value forgets how it was stored: integers, decimals and every kind of time are exact numbers
 * (times in seconds), and a dictionary's entry is just that entry. */
#ifndef PN_EXPR_VALUE_H
#define PN_EXPR_VALUE_H

#include "arrow/array.h"
#include "expr/number.h"

/* Types whose values can be compared with each other. */
typedef enum pn_family {
    PN_FAMILY_NULL,
    PN_FAMILY_BOOL,
    PN_FAMILY_NUMBER,
    PN_FAMILY_TEXT,
    PN_FAMILY_BYTES,
    PN_FAMILY_MOMENT, /* dates and timestamps */
    PN_FAMILY_TIME,
    PN_FAMILY_DURATION,
    PN_FAMILY_LIST,
    PN_FAMILY_MAP,
    PN_FAMILY_STRUCT
} pn_family;

pn_family pn_type_family(const pn_type *type);

/* What integer arithmetic yields once a uint64 takes part: any int64 or uint64, in 128 bits. */
#define PN_ANY_INTEGER ((pn_type){.id = PN_DECIMAL128, .precision = 20, .key = PN_UINT64})

/* A JSON value in its stored, binary form. */
#define PN_JSONB ((pn_type){.id = PN_LARGE_BINARY, .key = PN_STRING})

static inline bool pn_type_is_jsonb(const pn_type *type) { return type->key == PN_STRING; }

static inline bool pn_type_is_whole(const pn_type *type) {
    return pn_is_integer(type->id) || type->key == PN_UINT64;
}

static inline bool pn_type_is_date(const pn_type *type) {
    return type->id == PN_DATE32 || type->id == PN_DATE64;
}

/* Stored as an integer of some unit, its ticks. */
static inline bool pn_type_is_exact(const pn_type *type) {
    return pn_is_integer(type->id) || (type->id >= PN_DECIMAL128 && type->id <= PN_DURATION);
}

/* The scale of an exact type's values. */
int32_t pn_type_scale(const pn_type *type);
/* The ticks that its storage can hold. */
void pn_type_bounds(const pn_type *type, pn_wide *low, pn_wide *high);
/* False if they overflow 256 bits. */
bool pn_number_to_ticks(const pn_number *number, const pn_type *type, pn_rounding rounding,
                        pn_wide *out);
/* Rounds down; false if the type cannot hold the result. */
bool pn_number_store(const pn_number *number, const pn_type *type, pn_wide *out);
pn_number pn_number_from_ticks(pn_wide ticks, const pn_type *type);

typedef enum pn_value_kind {
    PN_VALUE_NULL,
    PN_VALUE_BOOL,
    PN_VALUE_NUMBER,
    PN_VALUE_FLOAT,
    PN_VALUE_BYTES,
    PN_VALUE_LIST,  /* or a map, as its entries */
    PN_VALUE_STRUCT /* its items are its fields */
} pn_value_kind;

/* Bytes and items belong to someone else. */
typedef struct pn_value {
    pn_value_kind kind;
    union {
        bool truth;
        pn_number number;
        double real;
        pn_bytes bytes;
        struct {
            size_t count;
            const struct pn_value *values; /* or else they are in `array`, from row `first` */
            const pn_array *array;
            const pn_type *type;
            size_t first;
        } items;
    };
} pn_value;

static inline pn_value pn_value_null(void) { return (pn_value){.kind = PN_VALUE_NULL}; }

static inline pn_value pn_value_bool(bool truth) {
    return (pn_value){.kind = PN_VALUE_BOOL, .truth = truth};
}

static inline pn_value pn_value_number(pn_number number) {
    return (pn_value){.kind = PN_VALUE_NUMBER, .number = number};
}

static inline pn_value pn_value_integer(pn_int128 integer) {
    return pn_value_number(pn_number_of(integer, 0));
}

static inline pn_value pn_value_float(double real) {
    return (pn_value){.kind = PN_VALUE_FLOAT, .real = real};
}

static inline pn_value pn_value_bytes(pn_bytes bytes) {
    return (pn_value){.kind = PN_VALUE_BYTES, .bytes = bytes};
}

static inline double pn_value_to_double(const pn_value *value) {
    return value->kind == PN_VALUE_FLOAT ? value->real : pn_number_to_double(&value->number);
}

/* Of a number. */
static inline bool pn_value_is_int64(const pn_value *value) {
    return value->number.scale == 0 && pn_wide_between(value->number.digits, INT64_MIN, INT64_MAX);
}

/* A whole number as a count or a position. Huge ones are cut to a size that can be negated. */
static inline int64_t pn_value_to_index(const pn_value *value) {
    pn_wide digits = value->number.digits;
    const int64_t most = INT64_MAX / 2;
    return pn_wide_between(digits, -most, most) ? (int64_t)digits.low : pn_wide_sign(digits) * most;
}

/* The first item of a row, in an array of lists of any layout. */
static inline size_t pn_list_start(const pn_array *lists, size_t row) {
    return lists->layout == PN_LAYOUT_LIST ? pn_array_offset(lists, row) : row * lists->width;
}

/* 0 for a null. */
static inline size_t pn_item_count(const pn_value *list) {
    return list->kind == PN_VALUE_NULL ? 0 : list->items.count;
}

bool pn_has_null_item(const pn_value *list);

float pn_half_to_float(uint16_t half);
/* Rounds to the nearest. */
uint16_t pn_half_of(double value);

/* `type` has no dictionaries, though `array` may. */
pn_value pn_value_at(const pn_array *array, const pn_type *type, size_t row);
pn_value pn_value_any_item(const pn_value *value, size_t i);

/* An item of a list, or a field of a struct. The usual items need no call. */
PN_INLINE pn_value pn_value_item(const pn_value *value, size_t i) {
    const pn_array *array = value->items.array;
    if (!value->items.values && !array) __builtin_unreachable(); /* it would have no items */
    if (value->kind == PN_VALUE_LIST && !value->items.values && !pn_array_has_nulls(array)) {
        const size_t row = value->items.first + i;
        if (array->layout == PN_LAYOUT_BYTES) return pn_value_bytes(pn_array_value(array, row));
        if (array->layout == PN_LAYOUT_FIXED && value->items.type->id == PN_INT64)
            return pn_value_integer(((const int64_t *)array->values.data)[row]);
    }
    return pn_value_any_item(value, i);
}

/* Writes a value of a type of fixed width, if it fits. */
PN_STATUS pn_value_store(const pn_value *value, const pn_type *type, uint8_t *to,
                         pennon_error *error);
/* Appends a value of the type's family to an array made from `type`, if it fits. */
PN_STATUS pn_value_append(pn_array *array, const pn_type *type, const pn_value *value,
                          pennon_error *error);
/* Whether rows of `from` can be copied to `to` as they are. */
bool pn_is_stored_alike(const pn_array *to, const pn_type *to_type, const pn_array *from,
                        const pn_type *from_type);
/* As pn_array_append(), from any array whose values pn_value_append() would take. */
PN_STATUS pn_values_append(pn_array *to, const pn_type *to_type, const pn_array *from,
                           const pn_type *from_type, pn_rows rows, pennon_error *error);

static inline int pn_bytes_compare(pn_bytes a, pn_bytes b) {
    size_t shared = pn_min(a.size, b.size);
    int order = shared ? memcmp(a.data, b.data, shared) : 0;
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

/* NaNs are equal and above every number. */
static inline int pn_double_compare(double a, double b) {
    return (a > b) - (a < b) + (a != a) - (b != b);
}

/* A total order within a family, with nulls equal and last. */
int pn_value_compare(const pn_value *a, const pn_value *b);

#endif
