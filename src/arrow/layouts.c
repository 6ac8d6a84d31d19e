#include "arrow/layouts.h"

#include "arrow/select.h"
#include "pennon/stream.h"

typedef enum form { AS_IS, BY_CHILDREN, VIEWS, CODES, DECIMAL64 } form;

enum { DECIMAL64_DIGITS = 18 };

static const pn_layouts FOR_COLUMNS = PENNON_LAYOUT_DICTIONARIES | PENNON_LAYOUT_DECIMAL64;

pennon_status pn_layouts_check(pn_layouts layouts, pennon_error *error) {
    const pn_layouts unknown = layouts & ~(FOR_COLUMNS | PENNON_LAYOUT_STRING_VIEWS);
    if (!unknown) return PENNON_OK;
    return pn_unsupported(error, PENNON_REASON_OPTION, "the layouts 0x%" PRIx64 " are not known",
                          unknown);
}

/* An extension type prescribes its storage. */
static form form_of(pn_layouts layouts, const pn_field *field) {
    const pn_type *type = &field->type;
    if (!layouts || type->id == PN_DICTIONARY ||
        pn_field_metadata(field, "ARROW:extension:name").data)
        return AS_IS;
    if (type->child_count) return BY_CHILDREN;
    if (pn_is_string(type->id) && layouts & PENNON_LAYOUT_DICTIONARIES) return CODES;
    if ((pn_is_string(type->id) || type->id == PN_BINARY) && layouts & PENNON_LAYOUT_STRING_VIEWS)
        return VIEWS;
    const bool is_short = type->id == PN_DECIMAL128 && type->precision <= DECIMAL64_DIGITS;
    return is_short && layouts & PENNON_LAYOUT_DECIMAL64 ? DECIMAL64 : AS_IS;
}

bool pn_layouts_take_codes(pn_layouts layouts, const pn_field *column) {
    return form_of(layouts, column) >= VIEWS;
}

static pennon_status type_as_codes(pn_arena *arena, pn_type *type, pennon_error *error) {
    pn_field *values = PN_NEW(arena, pn_field, 1);
    if (!values) return pn_out_of_memory(error);
    *values = (pn_field){.id = PN_NO_FIELD_ID, .nullable = true, .type = *type};
    *type = (pn_type){.id = PN_DICTIONARY, .key = PN_INT32, .child_count = 1, .children = values};
    return PENNON_OK;
}

pennon_status pn_lay_out_schema(pn_layouts layouts, pn_arena *arena, pn_field *schema,
                                pennon_error *error) {
    if (!layouts || schema->type.child_count == 0) return PENNON_OK;
    pn_field *fields = PN_NEW(arena, pn_field, schema->type.child_count);
    if (!fields) return pn_out_of_memory(error);
    for (size_t i = 0; i < schema->type.child_count; i++) {
        pn_field *field = &fields[i];
        *field = schema->type.children[i];
        switch (form_of(layouts, field)) {
        case AS_IS: break;
        case BY_CHILDREN:
            PN_TRY(pn_lay_out_schema(layouts & ~FOR_COLUMNS, arena, field, error));
            break;
        case VIEWS: field->type.size = PN_VIEW_SIZE; break;
        case CODES: PN_TRY(type_as_codes(arena, &field->type, error)); break;
        case DECIMAL64: field->type.size = sizeof(int64_t); break;
        }
    }
    schema->type.children = fields;
    return PENNON_OK;
}

/* Coded columns */

pennon_status pn_coded_column_fill(pn_array *column, pn_dictionary *dictionary,
                                   const uint32_t *codes, const uint8_t *validity, size_t count,
                                   pennon_error *error) {
    assert(column->length == 0 && !column->dictionary);
    pn_buffer_release(&column->offsets);
    column->layout = PN_LAYOUT_DICTIONARY;
    column->width = sizeof *codes;
    column->is_text = false;
    column->has_signed_keys = true;
    column->dictionary = pn_dictionary_retain(dictionary);
    PN_TRY(pn_array_append_fixed(column, (const uint8_t *)codes, pn_rows_range(0, count), error));
    if (validity) PN_TRY(pn_array_mark_nulls(column, validity, pn_rows_range(0, count), error));
    if (!pn_array_has_nulls(&dictionary->values)) return PENNON_OK;

    /* Format 2.0 makes null an entry. */
    PN_TRY(pn_array_allow_nulls(column, error));
    for (size_t i = 0; i < count; i++) {
        if (!pn_array_is_valid(&dictionary->values, codes[i]))
            pn_bitmap_fill(column->validity.data, i, 1, false);
    }
    return PENNON_OK;
}

pennon_status pn_coded_column_expand(pn_array *column, pennon_error *error) {
    const pn_dictionary *dictionary = column->dictionary;
    const uint32_t *codes = (const uint32_t *)column->values.data;
    pn_array values;
    pennon_status status =
        pn_array_init_like(&values, &dictionary->values, column->values.memory, error);
    pn_array_bound_like(&values, column);
    if (status == PENNON_OK)
        status = pn_array_expand(&values, dictionary, codes, column->length, false, error);
    if (status == PENNON_OK) status = pn_array_inherit_nulls(&values, column, error);
    if (status == PENNON_OK) {
        pn_array_release(column);
        *column = pn_array_move(&values);
    }
    pn_array_release(&values);
    return status;
}

/* The values themselves serve as the dictionary. */
static pennon_status code_by_position(pn_array *column, pennon_error *error) {
    const size_t count = column->length;
    if (count > INT32_MAX) return pn_batch_full(error);
    pn_buffer codes = {.memory = column->values.memory};
    pn_dictionary *dictionary;
    PN_TRY(pn_dictionary_create(column, &dictionary, error));
    const pennon_status status = pn_buffer_reset(&codes, count * sizeof(uint32_t), error);
    if (status != PENNON_OK) {
        pn_dictionary_release(dictionary);
        return status;
    }
    uint32_t *positions = (uint32_t *)codes.data;
    for (size_t i = 0; i < count; i++) positions[i] = (uint32_t)i;

    pn_array *values = &dictionary->values;
    pn_array_release(values);
    *values = pn_array_move(column);
    *column = (pn_array){.layout = PN_LAYOUT_DICTIONARY,
                         .width = sizeof *positions,
                         .length = count,
                         .validity = values->validity,
                         .values = codes,
                         .dictionary = dictionary};
    values->validity = (pn_buffer){0};
    pn_buffer_lend(&values->offsets);
    pn_buffer_lend(&values->values);
    return PENNON_OK;
}

/* Decimals */

PN_INLINE uint64_t lost_bits(const uint8_t *decimal) {
    return pn_load(decimal + 8, 8) + (pn_load(decimal, 8) >> 63);
}

/* Returns 0 if every value fits. */
PN_INLINE uint64_t narrow(uint8_t *restrict to, const uint8_t *restrict from, pn_rows rows) {
    uint64_t lost = 0;
    for (size_t i = 0; i < rows.count; i++) {
        const uint8_t *decimal = from + pn_rows_at(rows, i) * 16;
        memcpy(to + i * 8, decimal, 8);
        lost |= lost_bits(decimal);
    }
    return lost;
}

/* A small dictionary is narrowed first, so that each row takes one move. False if it is large, or
 * has a value that does not fit. */
static bool narrow_entries(uint8_t *to, const pn_array *entries, pn_rows codes) {
    enum { MOST_ENTRIES = 1024 };
    uint8_t narrowed[MOST_ENTRIES * 8];
    if (entries->length > MOST_ENTRIES ||
        narrow(narrowed, entries->values.data, pn_rows_range(0, entries->length)))
        return false;
    pn_gather(to, narrowed, 8, codes);
    return true;
}

static pennon_status to_decimal64(pn_array *column, const pn_field *field, pennon_error *error) {
    const pn_dictionary *dictionary = column->dictionary;
    const uint8_t *from = (dictionary ? &dictionary->values : column)->values.data;
    const pn_rows all = pn_rows_range(0, column->length);
    const pn_rows rows = {0, all.count, dictionary ? (const uint32_t *)column->values.data : NULL};
    pn_buffer to = {.memory = column->values.memory, .quota = column->values.quota};
    PN_TRY(pn_buffer_reset(&to, all.count * 8, error));
    const bool is_suspect = dictionary ? !narrow_entries(to.data, &dictionary->values, rows) &&
                                             narrow(to.data, from, rows)
                                       : narrow(to.data, from, all);
    for (size_t i = 0; is_suspect && i < rows.count; i++) {
        if (!pn_array_is_valid(column, i) || !lost_bits(from + pn_rows_at(rows, i) * 16)) continue;
        pn_buffer_release(&to);
        return pn_corrupt(error, "a value of column '%s' has more digits than its type, %s",
                          field->name, pn_type_name(&field->type).text);
    }
    pn_buffer_release(&column->values);
    pn_dictionary_release(column->dictionary);
    column->dictionary = NULL;
    column->layout = PN_LAYOUT_FIXED;
    column->width = 8;
    column->values = to;
    return PENNON_OK;
}

/* Batches */

static pennon_status lay_out_field(pn_layouts layouts, const pn_field *field, pn_array *array,
                                   pennon_error *error) {
    const bool is_coded = pn_is_coded_column(array, field);
    switch (form_of(layouts, field)) {
    case BY_CHILDREN: return pn_lay_out_ahead(layouts & ~FOR_COLUMNS, &field->type, array, error);
    case VIEWS: return pn_array_has_views(array) ? PENNON_OK : pn_array_to_views(array, error);
    case CODES: return is_coded ? PENNON_OK : pn_array_try_codes(array, error);
    case DECIMAL64: return array->width == 8 ? PENNON_OK : to_decimal64(array, field, error);
    default: return is_coded ? pn_coded_column_expand(array, error) : PENNON_OK;
    }
}

pennon_status pn_lay_out_ahead(pn_layouts layouts, const pn_type *columns, pn_array *batch,
                               pennon_error *error) {
    for (size_t i = 0; layouts && i < columns->child_count; i++)
        PN_TRY(lay_out_field(layouts, &columns->children[i], &batch->children[i], error));
    return PENNON_OK;
}

pennon_status pn_lay_out(pn_layouts layouts, const pn_type *columns, pn_array *batch,
                         pennon_error *error) {
    PN_TRY(pn_lay_out_ahead(layouts, columns, batch, error));
    for (size_t i = 0; layouts && i < columns->child_count; i++) {
        pn_array *column = &batch->children[i];
        if (form_of(layouts, &columns->children[i]) == CODES && !column->dictionary)
            PN_TRY(code_by_position(column, error));
    }
    return PENNON_OK;
}
