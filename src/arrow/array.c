#include "arrow/array.h"

#include "base/utf8.h"

#define NO_LIMIT ((size_t)1 << 36)

enum { MOST_BLANK_BYTES = 256 << 20 };

static pn_array layout_of(const pn_type *type) {
    switch (type->id) {
    case PN_NULL: return (pn_array){.layout = PN_LAYOUT_NULL};
    case PN_BOOL: return (pn_array){.layout = PN_LAYOUT_BITS};
    case PN_STRING: return (pn_array){.layout = PN_LAYOUT_BYTES, .width = 4, .is_text = true};
    case PN_LARGE_STRING: return (pn_array){.layout = PN_LAYOUT_BYTES, .width = 8, .is_text = true};
    case PN_BINARY: return (pn_array){.layout = PN_LAYOUT_BYTES, .width = 4};
    case PN_LARGE_BINARY: return (pn_array){.layout = PN_LAYOUT_BYTES, .width = 8};
    case PN_LIST:
    case PN_MAP: return (pn_array){.layout = PN_LAYOUT_LIST, .width = 4};
    case PN_LARGE_LIST: return (pn_array){.layout = PN_LAYOUT_LIST, .width = 8};
    case PN_FIXED_LIST: return (pn_array){.layout = PN_LAYOUT_FIXED_LIST, .width = type->size};
    case PN_STRUCT: return (pn_array){.layout = PN_LAYOUT_STRUCT};
    case PN_DICTIONARY:
        return (pn_array){.layout = PN_LAYOUT_DICTIONARY,
                          .width = (uint32_t)pn_type_width(&(pn_type){.id = type->key}),
                          .has_signed_keys = pn_is_signed(type->key)};
    default: return (pn_array){.layout = PN_LAYOUT_FIXED, .width = (uint32_t)pn_type_width(type)};
    }
}

static bool has_offsets(const pn_array *array) {
    return array->layout == PN_LAYOUT_BYTES || array->layout == PN_LAYOUT_LIST;
}

/* One level, with its children left {0}. */
static pennon_status init_level(pn_array *array, const pn_array *model, size_t child_count,
                                pn_memory *memory, pennon_error *error) {
    *array = (pn_array){
        .layout = model->layout,
        .width = model->width,
        .is_text = model->is_text,
        .has_signed_keys = model->has_signed_keys,
        .limit = model->layout == PN_LAYOUT_BYTES && model->width == 4 ? INT32_MAX : NO_LIMIT,
        .validity.memory = memory,
        .offsets.memory = memory,
        .values.memory = memory,
    };
    if (child_count) {
        array->children = pn_calloc(child_count, sizeof *array->children);
        if (!array->children) return pn_out_of_memory(error);
        array->child_count = child_count;
    }
    /* Empty strings have no bytes, but are still pointed at. */
    if (array->layout == PN_LAYOUT_BYTES) PN_TRY(pn_buffer_reserve(&array->values, 0, error));
    if (has_offsets(array)) PN_TRY(pn_buffer_append_zeros(&array->offsets, array->width, error));
    return PENNON_OK;
}

static pn_dictionary *new_dictionary(void) {
    pn_dictionary *dictionary = pn_calloc(1, sizeof *dictionary);
    if (dictionary) dictionary->refs = 1;
    return dictionary;
}

pennon_status pn_array_init(pn_array *array, const pn_type *type, pn_memory *memory,
                            pennon_error *error) {
    const pn_array model = layout_of(type);
    bool is_dictionary = type->id == PN_DICTIONARY;
    PN_TRY(init_level(array, &model, is_dictionary ? 0 : type->child_count, memory, error));
    for (size_t i = 0; i < array->child_count; i++)
        PN_TRY(pn_array_init(&array->children[i], &type->children[i].type, memory, error));
    if (!is_dictionary) return PENNON_OK;
    array->dictionary = new_dictionary();
    if (!array->dictionary) return pn_out_of_memory(error);
    return pn_array_init(&array->dictionary->values, &type->children[0].type, NULL, error);
}

pennon_status pn_array_init_like(pn_array *array, const pn_array *model, pn_memory *memory,
                                 pennon_error *error) {
    PN_TRY(init_level(array, model, model->child_count, memory, error));
    for (size_t i = 0; i < array->child_count; i++)
        PN_TRY(pn_array_init_like(&array->children[i], &model->children[i], memory, error));
    if (!model->dictionary) return PENNON_OK;
    return pn_dictionary_create(&model->dictionary->values, &array->dictionary, error);
}

pn_array pn_array_of_width(size_t width, pn_memory *memory) {
    return (pn_array){.layout = PN_LAYOUT_FIXED,
                      .width = (uint32_t)width,
                      .limit = NO_LIMIT,
                      .validity.memory = memory,
                      .values.memory = memory};
}

void pn_array_set_limit(pn_array *array, size_t bytes) {
    array->limit = pn_min(array->limit, bytes);
    for (size_t i = 0; i < array->child_count; i++) pn_array_set_limit(&array->children[i], bytes);
}

void pn_array_set_quota(pn_array *array, pn_quota *quota) {
    pn_buffer_set_quota(&array->validity, quota);
    pn_buffer_set_quota(&array->offsets, quota);
    pn_buffer_set_quota(&array->values, quota);
    for (size_t i = 0; i < array->child_count; i++) pn_array_set_quota(&array->children[i], quota);
}

void pn_array_bound_like(pn_array *array, const pn_array *model) {
    pn_array_set_limit(array, model->limit);
    if (model->validity.quota) pn_array_set_quota(array, model->validity.quota);
}

void pn_array_clear(pn_array *array) {
    array->length = array->blank_bytes = array->validity.size = array->values.size = 0;
    array->offsets.size = has_offsets(array) ? array->width : 0;
    for (size_t i = 0; i < array->child_count; i++) pn_array_clear(&array->children[i]);
}

void pn_array_release(pn_array *array) {
    pn_buffer_release(&array->validity);
    pn_buffer_release(&array->offsets);
    pn_buffer_release(&array->values);
    for (size_t i = 0; i < array->child_count; i++) pn_array_release(&array->children[i]);
    pn_free(array->children);
    pn_dictionary_release(array->dictionary);
    *array = (pn_array){0};
}

size_t pn_array_bytes(const pn_array *array) {
    size_t bytes = array->validity.size + array->offsets.size + array->values.size;
    for (size_t i = 0; i < array->child_count; i++) bytes += pn_array_bytes(&array->children[i]);
    return bytes;
}

size_t pn_array_null_count(const pn_array *array) {
    if (array->layout == PN_LAYOUT_NULL) return array->length;
    if (!pn_array_has_nulls(array)) return 0;
    return array->length - pn_bitmap_count(array->validity.data, 0, array->length);
}

pennon_status pn_array_reserve_offsets(pn_array *array, size_t rows, pennon_error *error) {
    size_t bytes = pn_times(rows, array->width);
    if (!pn_within(array->offsets.size, bytes, array->limit)) return pn_batch_full(error);
    return pn_buffer_reserve(&array->offsets, bytes, error);
}

/* Sizes a bitmap for `bits`. Its last byte starts as zero, so that padding is never undefined. */
static pennon_status extend_bitmap(const pn_array *array, pn_buffer *bitmap, size_t bits,
                                   pennon_error *error) {
    size_t old_size = bitmap->size, size = pn_bitmap_size(bits);
    if (size > array->limit) return pn_batch_full(error);
    PN_TRY(pn_buffer_resize(bitmap, size, error));
    if (size > old_size) bitmap->data[size - 1] = 0;
    return PENNON_OK;
}

pennon_status pn_array_reserve_bits(pn_array *array, size_t rows, pennon_error *error) {
    if (!pn_within(array->length, rows, NO_LIMIT)) return pn_batch_full(error);
    return extend_bitmap(array, &array->values, array->length + rows, error);
}

pennon_status pn_array_grow(pn_array *array, size_t rows, pennon_error *error) {
    if (!pn_within(array->length, rows, NO_LIMIT)) return pn_batch_full(error);
    if (pn_array_has_nulls(array)) {
        PN_TRY(extend_bitmap(array, &array->validity, array->length + rows, error));
        pn_bitmap_fill(array->validity.data, array->length, rows, true);
    }
    array->length += rows;
    return PENNON_OK;
}

pennon_status pn_array_allow_nulls(pn_array *array, pennon_error *error) {
    if (pn_array_has_nulls(array)) return PENNON_OK;
    PN_TRY(extend_bitmap(array, &array->validity, array->length, error));
    pn_bitmap_fill(array->validity.data, 0, array->length, true);
    return PENNON_OK;
}

pennon_status pn_array_mark_nulls(pn_array *array, const uint8_t *validity, pn_rows rows,
                                  pennon_error *error) {
    if (array->layout == PN_LAYOUT_NULL) return PENNON_OK;
    PN_TRY(pn_array_allow_nulls(array, error));
    pn_bitmap_gather(array->validity.data, array->length - rows.count, validity, rows);
    return PENNON_OK;
}

pennon_status pn_array_inherit_nulls(pn_array *array, const pn_array *other, pennon_error *error) {
    if (!pn_array_has_nulls(other) || array->layout == PN_LAYOUT_NULL) return PENNON_OK;
    PN_TRY(pn_array_allow_nulls(array, error));
    pn_bitmap_and(array->validity.data, other->validity.data, array->length);
    return PENNON_OK;
}

pennon_status pn_array_count_blanks(pn_array *array, uint64_t bytes, pennon_error *error) {
    if (!pn_within(array->blank_bytes, bytes, MOST_BLANK_BYTES)) return pn_batch_full(error);
    array->blank_bytes += bytes;
    return PENNON_OK;
}

/* The slots of null rows: zeros, empty lists, and nulls below. */
static pennon_status append_blanks(pn_array *array, size_t rows, pennon_error *error) {
    size_t width = array->layout == PN_LAYOUT_FIXED_LIST ? 0 : array->width;
    PN_TRY(pn_array_count_blanks(array, width ? pn_times(rows, width) : rows / 8, error));
    switch (array->layout) {
    case PN_LAYOUT_NULL: break;
    case PN_LAYOUT_BITS:
        PN_TRY(pn_array_reserve_bits(array, rows, error));
        pn_bitmap_fill(array->values.data, array->length, rows, false);
        break;
    case PN_LAYOUT_FIXED:
    case PN_LAYOUT_DICTIONARY:
        PN_TRY(pn_array_reserve_values(array, pn_times(rows, array->width), error));
        return pn_buffer_append_zeros(&array->values, rows * array->width, error);
    case PN_LAYOUT_BYTES:
    case PN_LAYOUT_LIST: {
        PN_TRY(pn_array_reserve_offsets(array, rows, error));
        uint64_t end = pn_array_offset(array, array->length);
        uint8_t *offsets = pn_buffer_end(&array->offsets);
        for (size_t i = 0; i < rows; i++) pn_uint_put(offsets, array->width, i, end);
        array->offsets.size += rows * array->width;
        break;
    }
    case PN_LAYOUT_FIXED_LIST:
        return pn_array_append_nulls(&array->children[0], pn_times(rows, array->width), error);
    case PN_LAYOUT_STRUCT:
        for (size_t i = 0; i < array->child_count; i++)
            PN_TRY(pn_array_append_nulls(&array->children[i], rows, error));
        break;
    }
    return PENNON_OK;
}

pennon_status pn_array_append_nulls(pn_array *array, size_t rows, pennon_error *error) {
    if (rows == 0) return PENNON_OK;
    PN_TRY(append_blanks(array, rows, error));
    PN_TRY(pn_array_grow(array, rows, error));
    if (array->layout == PN_LAYOUT_NULL) return PENNON_OK;
    PN_TRY(pn_array_allow_nulls(array, error));
    pn_bitmap_fill(array->validity.data, array->length - rows, rows, false);
    return PENNON_OK;
}

pennon_status pn_array_append_value(pn_array *array, const void *bytes, size_t size,
                                    pennon_error *error) {
    PN_TRY(pn_array_reserve_values(array, size, error));
    PN_TRY(pn_buffer_append(&array->values, bytes, size, error));
    if (array->layout == PN_LAYOUT_BYTES) {
        uint64_t end = array->values.size;
        PN_TRY(pn_buffer_append(&array->offsets, &end, array->width, error));
    }
    return pn_array_grow(array, 1, error);
}

pennon_status pn_array_check_text(const pn_array *array, size_t first, pennon_error *error) {
    if (!array->is_text) return PENNON_OK;
    uint64_t start = pn_array_offset(array, first);
    pn_bytes all = {array->values.data + start, array->values.size - start};
    if (pn_is_ascii(all)) return PENNON_OK;

    /* Every row is valid exactly if the whole is, and no row starts inside a character. */
    bool valid = pn_is_utf8(all);
    for (size_t row = first; valid && row < array->length; row++) {
        uint64_t at = pn_array_offset(array, row);
        valid = at == array->values.size || !pn_utf8_continues(array->values.data[at]);
    }
    return valid ? PENNON_OK : pn_corrupt(error, "a text value is not valid UTF-8");
}

pennon_status pn_array_check_map(const pn_array *array, const pn_field *field,
                                 pennon_error *error) {
    const pn_array *entries = array->children;
    if (field->type.id == PN_MAP && entries->child_count == 2 &&
        (pn_array_null_count(entries) || pn_array_null_count(&entries->children[0])))
        return pn_corrupt(error, "a key of the map '%s' is null", field->name);
    return PENNON_OK;
}

pennon_status pn_dictionary_create(const pn_array *model, pn_dictionary **out,
                                   pennon_error *error) {
    *out = NULL;
    pn_dictionary *dictionary = new_dictionary();
    if (!dictionary) return pn_out_of_memory(error);
    pennon_status status = pn_array_init_like(&dictionary->values, model, NULL, error);
    if (status == PENNON_OK) {
        *out = dictionary;
    } else {
        pn_dictionary_release(dictionary);
    }
    return status;
}

pn_dictionary *pn_dictionary_retain(pn_dictionary *dictionary) {
    pn_refs_add(&dictionary->refs);
    return dictionary;
}

void pn_dictionary_release(pn_dictionary *dictionary) {
    if (!dictionary || !pn_refs_drop(&dictionary->refs)) return;
    pn_array_release(&dictionary->values);
    pn_free(dictionary->padded);
    pn_free(dictionary);
}
