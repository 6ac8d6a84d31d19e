/* Which types convert to which. A conversion either keeps every value of the type, or is one that
 * hosts cannot do without and that is checked value by value: another time unit, a signed type for
 * uint64, a fixed length for a list, a field without nulls. */
#include <stdarg.h>
#include <stdio.h>

#include "arrow/convert.h"
#include "arrow/convert_values.h"
#include "arrow/name_index.h"

void pn_trail_print(const pn_trail *trail, pn_text *out) {
    const pn_trail *parent = trail->parent;
    if (parent) pn_trail_print(parent, out);
    if (!parent || parent->field->type.id == PN_STRUCT) {
        pn_text_format(out, "%s%s", out->size ? "." : "", trail->field->name);
    } else if (parent->field->type.id != PN_DICTIONARY) {
        pn_text_add(out, "[]");
    }
}

void pn_mismatches_add(pn_mismatches *found, const pn_trail *trail, const char *format, ...) {
    enum { LONGEST = 500, ROOM = PENNON_MESSAGE_SIZE - 300 };
    char sentence[LONGEST];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(sentence, sizeof sentence, format, arguments);
    va_end(arguments);
    pn_text name = {0};
    pn_trail_print(trail, &name);
    if (!found->count++ || found->text.size + name.size + strlen(sentence) < ROOM)
        pn_text_format(&found->text, "%s'%s' %s", found->listed++ ? "; " : "", pn_text_view(&name),
                       sentence);
    pn_text_release(&name);
}

pennon_status pn_mismatches_report(pn_mismatches *found, pennon_error *error) {
    if (found->count == 0) return PENNON_OK;
    if (found->listed < found->count)
        pn_text_format(&found->text, "; and %zu more", found->count - found->listed);
    pennon_status status = pn_fail(error, PENNON_SCHEMA_MISMATCH, "%s", pn_text_view(&found->text));
    pn_text_release(&found->text);
    return status;
}

size_t pn_child_named(const pn_type *type, const char *name, size_t guess) {
    if (guess < type->child_count && strcmp(type->children[guess].name, name) == 0) return guess;
    for (size_t i = 0; i < type->child_count; i++) {
        if (strcmp(type->children[i].name, name) == 0) return i;
    }
    return SIZE_MAX;
}

static bool integer_fits(pn_type_id from, pn_type_id to) {
    if (!pn_is_integer(to) || (pn_is_signed(from) && pn_is_unsigned(to))) return false;
    return from == to ||
           pn_type_width(&(pn_type){.id = from}) < pn_type_width(&(pn_type){.id = to});
}

static bool decimal_fits(int32_t precision, int32_t scale, const pn_type *to) {
    return pn_is_decimal(to->id) && to->scale >= scale &&
           to->precision - to->scale >= precision - scale;
}

static bool value_converts(const pn_field *field, const pn_type *to) {
    enum { UINT64_DIGITS = 20 };
    const pn_type *from = &field->type;
    if (pn_type_equal(from, to)) return true;
    if (from->id == PN_UINT64) return to->id == PN_INT64 || decimal_fits(UINT64_DIGITS, 0, to);
    if (pn_is_integer(from->id)) return integer_fits(from->id, to->id);
    if (pn_is_float(from->id)) return pn_is_float(to->id) && to->id > from->id;
    if (pn_is_bfloat16(field) && (to->id == PN_FLOAT32 || to->id == PN_FLOAT64)) return true;
    if (pn_is_decimal(from->id)) return decimal_fits(from->precision, from->scale, to);
    if (pn_is_string(from->id)) return pn_is_string(to->id);
    if (pn_is_binary(from->id) || from->id == PN_FIXED_BINARY) return pn_is_binary(to->id);
    switch (from->id) {
    case PN_DATE32:
    case PN_DATE64: return to->id == PN_DATE32 || to->id == PN_DATE64;
    case PN_TIME32:
    case PN_TIME64: return to->id == PN_TIME32 || to->id == PN_TIME64;
    case PN_TIMESTAMP: return to->id == PN_TIMESTAMP && !from->zone == !to->zone;
    case PN_DURATION: return to->id == PN_DURATION;
    default: return false;
    }
}

/* The pairs that only a coercion allows. */
static bool value_coerces(const pn_type *from, const pn_type *to) {
    if (from->id == PN_UINT64) return to->id == PN_INT32;
    if (pn_is_time(from->id)) return to->id == PN_INT64;
    return pn_is_decimal(from->id) && to->id == PN_DECIMAL128 &&
           to->precision == PN_DECIMAL128_DIGITS && to->scale >= from->scale;
}

/* The pairs that only narrowing allows. */
static bool value_narrows(pn_type_id from, pn_type_id to) {
    return (pn_is_integer(from) && pn_is_signed(to)) || (from == PN_FLOAT64 && to == PN_FLOAT32);
}

/* This level alone. */
static bool level_converts(const pn_field *from, const pn_trail *declared) {
    const pn_type *to = &declared->field->type;
    pn_type_id id = from->type.id;
    if (pn_is_list(id)) return pn_is_list(to->id);
    if (id == PN_DICTIONARY) return to->id == id && integer_fits(from->type.key, to->key);
    if (id == PN_MAP || id == PN_STRUCT) return to->id == id;
    return value_converts(from, to) || (pn_coerces(declared) && value_coerces(&from->type, to)) ||
           (pn_narrows(declared) && value_narrows(id, to->id));
}

/* An extension's parameters are usually JSON, whose spaces and outer braces say nothing. */
static bool same_parameters(pn_bytes a, pn_bytes b) {
    for (size_t i = 0, j = 0;; i++, j++) {
        while (i < a.size && a.data[i] && strchr(" \n{}", a.data[i])) i++;
        while (j < b.size && b.data[j] && strchr(" \n{}", b.data[j])) j++;
        if (i == a.size || j == b.size) return i == a.size && j == b.size;
        if (a.data[i] != b.data[j]) return false;
    }
}

static void print_extension(const pn_field *field, pn_text *out) {
    pn_bytes name = pn_field_metadata(field, "ARROW:extension:name");
    pn_bytes parameters = pn_field_metadata(field, "ARROW:extension:metadata");
    pn_text_add(out, name.data ? "the extension type " : "plain ");
    if (!name.data) pn_type_print(&field->type, out);
    pn_text_add_bytes(out, name.data, name.size);
    pn_text_add_bytes(out, parameters.data, parameters.size);
}

/* An extension type may be read as its storage, but nothing else as an extension type. */
static void check_extension(const pn_field *from, const pn_trail *to, pn_mismatches *found) {
    static const char NAME[] = "ARROW:extension:name", PARAMETERS[] = "ARROW:extension:metadata";
    pn_bytes name = pn_field_metadata(to->field, NAME);
    if (!name.data || (pn_bytes_equal(name, pn_field_metadata(from, NAME)) &&
                       same_parameters(pn_field_metadata(from, PARAMETERS),
                                       pn_field_metadata(to->field, PARAMETERS))))
        return;
    pn_text sentence = {0};
    print_extension(from, &sentence);
    pn_text_add(&sentence, ", but is declared as ");
    print_extension(to->field, &sentence);
    pn_mismatches_add(found, to, "is %s", pn_text_view(&sentence));
    pn_text_release(&sentence);
}

static void check_field(const pn_field *from, const pn_trail *to, bool is_input,
                        pn_mismatches *found);

/* The key and the value of a map may have any names. */
static bool matches_by_name(const pn_trail *to) {
    return to->field->type.id == PN_STRUCT && !(to->parent && to->parent->field->type.id == PN_MAP);
}

static void check_none_is_left(pn_name_index *given, pn_name_index *declared, const pn_trail *to,
                               pn_mismatches *found) {
    for (size_t i = 0; i < given->type->child_count; i++) {
        const pn_trail child = {to, &given->type->children[i]};
        if (pn_name_index_find(declared, child.field->name, i) == SIZE_MAX) {
            pn_mismatches_add(found, &child, "is not in the table");
        } else if (pn_name_index_find(given, child.field->name, SIZE_MAX) != i) {
            pn_mismatches_add(found, &child, "is there twice");
        }
    }
}

static void check_children(const pn_type *from, const pn_trail *to, bool is_input,
                           pn_mismatches *found) {
    const pn_type *type = &to->field->type;
    const bool by_name = matches_by_name(to);
    pn_name_index stored = {.type = from}, declared = {.type = type};
    for (size_t i = 0; i < type->child_count; i++) {
        const pn_trail child = {to, &type->children[i]};
        size_t source = by_name ? pn_name_index_find(&stored, child.field->name, i) : i;
        if (source == SIZE_MAX) {
            if (!is_input || !child.field->nullable) pn_mismatches_add(found, &child, "is missing");
        } else if (by_name && pn_name_index_find(&declared, child.field->name, SIZE_MAX) != i) {
            pn_mismatches_add(found, &child, "is declared twice");
        } else {
            check_field(&from->children[source], &child, is_input, found);
        }
    }
    if (is_input && by_name) check_none_is_left(&stored, &declared, to, found);
    pn_name_index_release(&stored);
    pn_name_index_release(&declared);
}

static void check_field(const pn_field *from, const pn_trail *to, bool is_input,
                        pn_mismatches *found) {
    const pn_type *type = &to->field->type;
    if (from->type.id == PN_NULL) return;
    if (from->type.id == PN_DICTIONARY && type->id != PN_DICTIONARY) {
        check_field(&from->type.children[0], to, is_input, found);
        return;
    }
    if (!level_converts(from, to)) {
        pn_mismatches_add(found, to, "is %s, but is declared as %s", pn_type_name(&from->type).text,
                          pn_type_name(type).text);
        return;
    }
    if (from->type.id == PN_FIXED_LIST && type->id == PN_FIXED_LIST &&
        from->type.size != type->size)
        pn_mismatches_add(found, to,
                          "has vectors of length %" PRIu32 ", but is declared with %" PRIu32,
                          from->type.size, type->size);
    check_extension(from, to, found);
    check_children(&from->type, to, is_input, found);
}

void pn_convert_check(const pn_field *from, const pn_field *to, pn_mismatches *found) {
    check_field(from, &(pn_trail){.field = to}, false, found);
}

void pn_convert_check_input(const pn_field *from, const pn_field *to, pn_mismatches *found) {
    check_field(from, &(pn_trail){.field = to}, true, found);
}

static bool forbids_nulls(const pn_field *from, const pn_field *to) {
    if (from->nullable && !to->nullable) return true;
    for (size_t i = 0; i < to->type.child_count; i++) {
        if (forbids_nulls(&from->type.children[i], &to->type.children[i])) return true;
    }
    return false;
}

bool pn_convert_is_needed(const pn_field *from, const pn_field *to) {
    return !pn_type_equal(&from->type, &to->type) || forbids_nulls(from, to);
}

typedef bool (*leaf_test)(const pn_trail *from, const pn_trail *to);

static bool some_leaf(const pn_trail *from, const pn_trail *to, leaf_test test) {
    const pn_type *source = &from->field->type, *type = &to->field->type;
    if (source->child_count == 0) return test(from, to);
    if (source->id == PN_DICTIONARY && type->id != PN_DICTIONARY)
        return some_leaf(&(pn_trail){from, &source->children[0]}, to, test);
    for (size_t i = 0; i < type->child_count; i++) {
        const pn_trail child = {to, &type->children[i]};
        size_t at = matches_by_name(to) ? pn_child_named(source, child.field->name, i) : i;
        if (some_leaf(&(pn_trail){from, &source->children[at]}, &child, test)) return true;
    }
    return false;
}

static bool is_temporal(pn_type_id id) { return id >= PN_DATE32 && id <= PN_DURATION; }

static bool leaf_loses(const pn_trail *stored, const pn_trail *declared) {
    const pn_type *from = &stored->field->type, *to = &declared->field->type;
    if (from->id == PN_FLOAT64) return to->id == PN_FLOAT32;
    if (!pn_coerces(declared)) return false;
    if (to->id == PN_INT64) return from->id == PN_UINT64 || pn_is_time(from->id);
    return from->unit > to->unit || (from->id == PN_DATE64 && to->id == PN_DATE32);
}

bool pn_convert_loses(const pn_field *from, const pn_field *to) {
    return some_leaf(&(pn_trail){.field = from}, &(pn_trail){.field = to}, leaf_loses);
}

static bool leaf_forgets_loss(const pn_trail *first, const pn_trail *second) {
    const pn_type *was = &first->field->type, *is = &second->field->type;
    const bool is_same = was->id == is->id && was->unit == is->unit;
    if (was->id == PN_FLOAT32) return pn_narrows(first) && !(is_same && pn_narrows(second));
    return (was->id == PN_INT64 || is_temporal(was->id)) && pn_coerces(first) &&
           !(is_same && pn_coerces(second));
}

bool pn_repeats_losses(const pn_field *first, const pn_field *second) {
    return !some_leaf(&(pn_trail){.field = first}, &(pn_trail){.field = second}, leaf_forgets_loss);
}
