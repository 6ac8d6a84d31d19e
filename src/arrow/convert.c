#include "arrow/convert.h"

#include "arrow/convert_values.h"
#include "arrow/select.h"

static const pn_field ABSENT = {.name = "", .nullable = true, .type.id = PN_NULL};

static size_t list_holding(const pn_array *list, size_t item) {
    size_t low = 0, high = list->length;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (pn_array_offset(list, middle) <= item) {
            low = middle;
        } else {
            high = middle;
        }
    }
    return low;
}

static bool is_under_null(const pn_level *at, size_t row) {
    if (!at->parent) return false;
    const pn_array *parent = at->parent->array;
    if (parent->layout == PN_LAYOUT_DICTIONARY) return false;
    if (parent->layout == PN_LAYOUT_LIST) row = list_holding(parent, row);
    if (parent->layout == PN_LAYOUT_FIXED_LIST) row /= parent->width;
    return !pn_holds_value(at->parent, row);
}

bool pn_holds_value(const pn_level *at, size_t row) {
    return pn_array_is_valid(at->array, row) && !is_under_null(at, row);
}

static pn_memory *memory_of(const pn_level *at) { return at->array->values.memory; }

static void replace_buffer(pn_buffer *buffer, pn_buffer *replacement) {
    pn_buffer_release(buffer);
    *buffer = *replacement;
}

/* Puts `other` in the array's place if `status` is good, and releases the one that is left. */
static pennon_status replace_array(pn_array *array, pn_array *other, pennon_status status) {
    if (status == PENNON_OK) {
        pn_array_release(array);
        *array = pn_array_move(other);
    }
    pn_array_release(other);
    return status;
}

static pennon_status convert_fixed(const pn_level *at, const pn_type *from, const pn_type *to,
                                   pennon_error *error) {
    static const pn_type NANOSECONDS = {.id = PN_TIME64, .unit = PN_NANO};
    pn_array *array = at->array;
    bool coerces = pn_coerces(&at->trail);
    if (coerces && from->id == PN_UINT64 && to->id == PN_INT64) return PENNON_OK; /* it wraps */
    if (pn_is_time(from->id) && to->id == PN_INT64) to = &NANOSECONDS;
    size_t width = pn_type_width(to);
    bool same_bits = from->id == to->id && from->unit == to->unit && from->scale == to->scale;
    if (same_bits) return PENNON_OK;
    pn_buffer out = {.memory = memory_of(at)};
    PN_TRY(pn_buffer_reset(&out, array->length * width, error));
    for (size_t row = 0; row < array->length; row++) {
        row +=
            pn_convert_values(out.data + row * width, to, array->values.data + row * array->width,
                              from, array->length - row, coerces);
        if (row == array->length) break;
        memset(out.data + row * width, 0, width);
        if (!pn_holds_value(at, row)) continue;
        pn_buffer_release(&out);
        pn_mismatches found = {0};
        pn_mismatches_add(
            &found, &at->trail, "is %s, and has a value that the declared %s cannot hold%s",
            pn_type_name(from).text, pn_type_name(to).text, pn_is_float(to->id) ? "" : " exactly");
        return pn_mismatches_report(&found, error);
    }
    replace_buffer(&array->values, &out);
    array->width = (uint32_t)width;
    return PENNON_OK;
}

/* Gives a list or strings offsets of `width` bytes, whether it has others or a fixed size. */
static pennon_status set_offsets(pn_array *array, pn_layout layout, uint32_t width,
                                 pennon_error *error) {
    bool is_fixed = array->layout != layout;
    if (!is_fixed && array->width == width) return PENNON_OK;
    uint64_t end = is_fixed ? array->length * array->width : pn_array_offset(array, array->length);
    if (width == 4 && end > INT32_MAX) return pn_batch_full(error);
    if (layout == PN_LAYOUT_BYTES) PN_TRY(pn_buffer_reserve(&array->values, 0, error));
    pn_buffer out = {.memory = array->offsets.memory};
    PN_TRY(pn_buffer_reset(&out, (array->length + 1) * width, error));
    for (size_t i = 0; i <= array->length; i++)
        pn_uint_put(out.data, width, i, is_fixed ? i * array->width : pn_array_offset(array, i));
    replace_buffer(&array->offsets, &out);
    array->layout = layout;
    array->width = width;
    if (layout == PN_LAYOUT_BYTES && width == 4) array->limit = pn_min(array->limit, INT32_MAX);
    return PENNON_OK;
}

static uint64_t list_length(const pn_array *list, size_t row) {
    return pn_array_offset(list, row + 1) - pn_array_offset(list, row);
}

/* A null list has no items, but a null of a fixed size has its slots. */
static pennon_status pad_items(const pn_array *list, uint32_t size, pn_array *items,
                               pennon_error *error) {
    PN_TRY(pn_array_init_like(items, &list->children[0], list->values.memory, error));
    pn_array_bound_like(items, list);
    for (size_t row = 0, end = 0; row < list->length; row = end) {
        bool is_whole = list_length(list, row) == size;
        while (end < list->length && (list_length(list, end) == size) == is_whole) end++;
        pn_rows run = pn_rows_range(pn_array_offset(list, row), pn_times(end - row, size));
        PN_TRY(is_whole ? pn_array_append(items, &list->children[0], run, error)
                        : pn_array_append_nulls(items, run.count, error));
    }
    return PENNON_OK;
}

static pennon_status fix_length(const pn_level *at, uint32_t size, pennon_error *error) {
    pn_array *list = at->array;
    bool has_gaps = false;
    for (size_t row = 0; row < list->length; row++) {
        if (list_length(list, row) == size) continue;
        has_gaps = true;
        if (!pn_holds_value(at, row)) continue;
        pn_mismatches found = {0};
        pn_mismatches_add(&found, &at->trail,
                          "has a vector of length %" PRIu64 ", but is declared with %" PRIu32,
                          list_length(list, row), size);
        return pn_mismatches_report(&found, error);
    }
    if (has_gaps) {
        pn_array items;
        pennon_status status = pad_items(list, size, &items, error);
        PN_TRY(replace_array(&list->children[0], &items, status));
    }
    pn_buffer_release(&list->offsets);
    list->layout = PN_LAYOUT_FIXED_LIST;
    list->width = size;
    return PENNON_OK;
}

static pennon_status look_up(const pn_array *keys, pn_buffer *scratch, pn_array *out,
                             pennon_error *error) {
    const pn_array *values = &keys->dictionary->values;
    PN_TRY(pn_array_init_like(out, values, keys->values.memory, error));
    pn_array_bound_like(out, keys);
    if (values->length == 0) return pn_array_append_nulls(out, keys->length, error);
    PN_TRY(pn_buffer_reset(scratch, keys->length * sizeof(uint32_t), error));
    uint32_t *picks = (uint32_t *)scratch->data;
    for (size_t row = 0; row < keys->length; row++) {
        bool valid = pn_array_is_valid(keys, row);
        picks[row] = valid ? (uint32_t)pn_uint_at(keys->values.data, keys->width, row) : 0;
    }
    PN_TRY(pn_array_append(out, values, (pn_rows){0, keys->length, picks}, error));
    return pn_array_inherit_nulls(out, keys, error);
}

static pennon_status decode_dictionary(const pn_level *at, pennon_error *error) {
    pn_array values;
    pn_buffer scratch = {.memory = memory_of(at)};
    pennon_status status = look_up(at->array, &scratch, &values, error);
    pn_buffer_release(&scratch);
    return replace_array(at->array, &values, status);
}

static pennon_status fill_with_nulls(const pn_level *at, pennon_error *error) {
    pn_array nulls;
    pennon_status status = pn_array_init(&nulls, &at->trail.field->type, memory_of(at), error);
    pn_array_bound_like(&nulls, at->array);
    if (status == PENNON_OK) status = pn_array_append_nulls(&nulls, at->array->length, error);
    return replace_array(at->array, &nulls, status);
}

static pennon_status convert_level(const pn_level *at, const pn_field *from, pennon_error *error);

static pennon_status convert_child(const pn_level *at, pn_array *array, const pn_field *from,
                                   size_t index, pennon_error *error) {
    const pn_level child = {at, array, {&at->trail, &at->trail.field->type.children[index]}};
    return convert_level(&child, from, error);
}

/* The values are shared, so they are copied first. */
static pennon_status convert_dictionary(const pn_level *at, const pn_type *from, const pn_type *to,
                                        pennon_error *error) {
    pn_array *keys = at->array;
    PN_TRY(convert_fixed(at, &(pn_type){.id = from->key}, &(pn_type){.id = to->key}, error));
    keys->has_signed_keys = pn_is_signed(to->key);
    if (!pn_convert_is_needed(&from->children[0], &to->children[0])) return PENNON_OK;
    pn_dictionary *shared = keys->dictionary;
    pennon_status status = pn_dictionary_create(&shared->values, &keys->dictionary, error);
    if (status == PENNON_OK)
        status = pn_array_append(&keys->dictionary->values, &shared->values,
                                 pn_rows_range(0, shared->values.length), error);
    pn_dictionary_release(shared);
    PN_TRY(status);
    return convert_child(at, &keys->dictionary->values, &from->children[0], 0, error);
}

static pn_array nulls_like(const pn_array *parent) {
    return (pn_array){.layout = PN_LAYOUT_NULL,
                      .limit = parent->limit,
                      .length = parent->length,
                      .values.memory = parent->values.memory};
}

static pennon_status convert_struct(const pn_level *at, const pn_type *from, const pn_type *to,
                                    pennon_error *error) {
    bool is_map_entry = at->parent && at->parent->trail.field->type.id == PN_MAP;
    pn_array *fields = pn_calloc(to->child_count, sizeof *fields);
    if (!fields) return pn_out_of_memory(error);
    pn_array unused = {.children = at->array->children, .child_count = at->array->child_count};
    at->array->children = fields;
    at->array->child_count = to->child_count;
    pennon_status status = PENNON_OK;
    for (size_t i = 0; status == PENNON_OK && i < to->child_count; i++) {
        size_t source = is_map_entry ? i : pn_child_named(from, to->children[i].name, i);
        const bool is_absent = source == SIZE_MAX;
        fields[i] = is_absent ? nulls_like(at->array) : pn_array_move(&unused.children[source]);
        status =
            convert_child(at, &fields[i], is_absent ? &ABSENT : &from->children[source], i, error);
    }
    pn_array_release(&unused);
    return status;
}

static pennon_status convert_list(const pn_level *at, const pn_type *from, const pn_type *to,
                                  pennon_error *error) {
    if (to->id != PN_FIXED_LIST) {
        PN_TRY(set_offsets(at->array, PN_LAYOUT_LIST, to->id == PN_LARGE_LIST ? 8 : 4, error));
    } else if (from->id != PN_FIXED_LIST) {
        PN_TRY(fix_length(at, to->size, error));
    }
    return convert_child(at, &at->array->children[0], &from->children[0], 0, error);
}

static pennon_status convert_type(const pn_level *at, const pn_type *from, pennon_error *error) {
    const pn_type *to = &at->trail.field->type;
    if (from->id == PN_NULL) return fill_with_nulls(at, error);
    if (from->id == PN_DICTIONARY && to->id != PN_DICTIONARY) {
        PN_TRY(decode_dictionary(at, error));
        return convert_type(at, &from->children[0].type, error);
    }
    switch (to->id) {
    case PN_STRING:
    case PN_BINARY: return set_offsets(at->array, PN_LAYOUT_BYTES, 4, error);
    case PN_LARGE_STRING:
    case PN_LARGE_BINARY: return set_offsets(at->array, PN_LAYOUT_BYTES, 8, error);
    case PN_LIST:
    case PN_LARGE_LIST:
    case PN_FIXED_LIST:
    case PN_MAP: return convert_list(at, from, to, error);
    case PN_STRUCT: return convert_struct(at, from, to, error);
    case PN_DICTIONARY: return convert_dictionary(at, from, to, error);
    default: return convert_fixed(at, from, to, error);
    }
}

static pennon_status refuse_nulls(const pn_level *at, pennon_error *error) {
    const pn_array *array = at->array;
    if (pn_array_null_count(array) == 0) return PENNON_OK;
    for (size_t row = 0; row < array->length; row++) {
        if (pn_array_is_valid(array, row) || is_under_null(at, row)) continue;
        pn_mismatches found = {0};
        pn_mismatches_add(&found, &at->trail, "has a null, but is declared as not nullable");
        return pn_mismatches_report(&found, error);
    }
    return PENNON_OK;
}

static pennon_status convert_level(const pn_level *at, const pn_field *from, pennon_error *error) {
    PN_TRY(convert_type(at, &from->type, error));
    return at->trail.field->nullable ? PENNON_OK : refuse_nulls(at, error);
}

pennon_status pn_convert(pn_array *array, const pn_field *from, const pn_field *to,
                         pennon_error *error) {
    return convert_level(&(pn_level){.array = array, .trail.field = to}, from, error);
}
