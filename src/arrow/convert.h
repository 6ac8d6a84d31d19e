/* Conversion between types: lossless, unless the declared field asks for coercion or narrowing.
 * docs/schemas.md lists the pairs. */
#ifndef PN_ARROW_CONVERT_H
#define PN_ARROW_CONVERT_H

#include "arrow/array.h"

/* Where in a column a field lies, for messages. The links live on the stack of the walk. */
typedef struct pn_trail {
    const struct pn_trail *parent;
    const pn_field *field;
} pn_trail;

/* Such as "owner.tags[]". */
void pn_trail_print(const pn_trail *trail, pn_text *out);

/* One level of an array that is being converted. Its parents have their new layout by the time that
 * it is reached. */
typedef struct pn_level {
    const struct pn_level *parent;
    pn_array *array;
    pn_trail trail; /* the field that it becomes */
} pn_level;

/* False for a null, and for what lies under a parent's null: that breaks no rule. */
bool pn_holds_value(const pn_level *at, size_t row);

/* Mismatches, gathered so that they are reported together. Starts as {0}. */
typedef struct pn_mismatches {
    size_t count;
    size_t listed; /* as many as fit a message */
    pn_text text;
} pn_mismatches;

/* Adds the sentence "'trail' " + what `format` gives. */
PN_PRINTF(3, 4)
void pn_mismatches_add(pn_mismatches *found, const pn_trail *trail, const char *format, ...);

/* PENNON_OK if there are none; otherwise PENNON_SCHEMA_MISMATCH, with the list as the message.
 * Frees the list. */
PN_STATUS pn_mismatches_report(pn_mismatches *found, pennon_error *error);

/* Adds the reasons why no `from` can become a `to`. */
void pn_convert_check(const pn_field *from, const pn_field *to, pn_mismatches *found);

/* The same for rows that are to be stored. None of their fields may be left behind, and one that
 * they lack is null. */
void pn_convert_check_input(const pn_field *from, const pn_field *to, pn_mismatches *found);

/* Whether pn_convert() has anything to change or to check. */
bool pn_convert_is_needed(const pn_field *from, const pn_field *to);

/* These two take fields that passed the check. Whether a value may come out as another one. */
bool pn_convert_loses(const pn_field *from, const pn_field *to);
/* Whether whatever loses something on its way to `first` loses the same on its way to `second`. */
bool pn_repeats_losses(const pn_field *first, const pn_field *second);

/* Converts in place between fields that passed the check, reusing every buffer that it can. A value
 * that does not fit `to` is PENNON_SCHEMA_MISMATCH. After a failure the array can only be released.
 */
PN_STATUS pn_convert(pn_array *array, const pn_field *from, const pn_field *to,
                     pennon_error *error);

/* The position of the child with exactly this name, or SIZE_MAX. `guess` is tried first. */
size_t pn_child_named(const pn_type *type, const char *name, size_t guess);

#define PN_COERCE_KEY "pennon:coerce"
#define PN_NARROW_KEY "pennon:narrow"

static inline bool pn_has_flag(const pn_field *field, const char *key) {
    return pn_bytes_equal(pn_field_metadata(field, key), pn_bytes_of("true"));
}

/* A flag holds for the field that has it, and for all within that. */
static inline bool pn_lies_under_flag(const pn_trail *to, const char *key) {
    while (to && !pn_has_flag(to->field, key)) to = to->parent;
    return to != NULL;
}

/* Whether a declared field takes the lossy conversions which hosts with fewer types need. */
static inline bool pn_coerces(const pn_trail *to) { return pn_lies_under_flag(to, PN_COERCE_KEY); }

/* Whether its numbers may be declared narrower than they are stored. */
static inline bool pn_narrows(const pn_trail *to) { return pn_lies_under_flag(to, PN_NARROW_KEY); }

/* Lance's bfloat16, which is stored as two bytes. */
static inline bool pn_is_bfloat16(const pn_field *field) {
    return field->type.id == PN_FIXED_BINARY && field->type.size == 2 &&
           pn_field_is_extension(field, "lance.bfloat16");
}

#endif
