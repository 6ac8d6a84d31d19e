#include "write/dictionaries.h"

#include "arrow/convert.h"
#include "arrow/select.h"
#include "encoding/distinct.h"

static bool keys_fit(pn_type_id given, pn_type_id wanted) {
    const size_t from = pn_type_width(&(pn_type){.id = given}),
                 to = pn_type_width(&(pn_type){.id = wanted});
    return given == wanted || (from < to && (pn_is_signed(wanted) || !pn_is_signed(given)));
}

bool pn_needs_new_dictionary(const pn_field *given, const pn_field *table) {
    if (table->type.id != PN_DICTIONARY || !given || given->type.id == PN_NULL) return false;
    const pn_type_id values = table->type.children->type.id;
    if (values == PN_BOOL || values == PN_NULL) return false;
    return given->type.id != PN_DICTIONARY || !keys_fit(given->type.key, table->type.key);
}

/* A file ends when keys of one byte run out, so smaller batches would only make tiny files. */
static pennon_status run_out_of_keys(const pn_level *at, const pn_array *keys, size_t most,
                                     pennon_error *error) {
    if (keys->width > 1) return pn_batch_full(error);
    pn_mismatches found = {0};
    pn_mismatches_add(&found, &at->trail,
                      "has over %zu distinct values, too many for %s; the column needs wider keys",
                      most, pn_type_name(&at->trail.field->type).text);
    return pn_mismatches_report(&found, error);
}

/* What lies under a null gets no entry, since the file's writer stores them all. */
static pennon_status append_keys(const pn_level *at, pn_distinct *entries, uint32_t *codes,
                                 pn_array *keys, pennon_error *error) {
    const size_t rows = at->array->length;
    const size_t most = (size_t)1 << pn_min(keys->width * 8 - keys->has_signed_keys, 31);
    for (size_t first = 0, end = 0; first < rows; first = end) {
        const bool is_valid = pn_holds_value(at, first);
        while (end < rows && pn_holds_value(at, end) == is_valid) end++;
        const size_t count = end - first;
        if (!is_valid) {
            PN_TRY(pn_array_append_nulls(keys, count, error));
            continue;
        }
        PN_TRY(
            pn_distinct_add(entries, at->array, pn_rows_range(first, count), most, codes, error));
        if (entries->values.length > most) return run_out_of_keys(at, keys, most, error);
        PN_TRY(pn_array_reserve_values(keys, count * keys->width, error));
        for (size_t i = 0; i < count; i++)
            pn_uint_put(keys->values.data, keys->width, first + i, codes[i]);
        keys->values.size += count * keys->width;
        PN_TRY(pn_array_grow(keys, count, error));
    }
    return pn_array_append(&keys->dictionary->values, &entries->values,
                           pn_rows_range(0, entries->values.length), error);
}

static pennon_status make_dictionary(const pn_level *at, pennon_error *error) {
    pn_memory *memory = at->array->values.memory;
    pn_array keys;
    pn_distinct entries = {0};
    pn_buffer codes = {.memory = memory};
    pennon_status status = pn_array_init(&keys, &at->trail.field->type, memory, error);
    if (status == PENNON_OK) status = pn_distinct_init(&entries, at->array, memory, error);
    if (status == PENNON_OK)
        status = pn_buffer_reset(&codes, at->array->length * sizeof(uint32_t), error);
    if (status == PENNON_OK)
        status = append_keys(at, &entries, (uint32_t *)codes.data, &keys, error);
    pn_buffer_release(&codes);
    pn_distinct_release(&entries);
    pn_array_release(at->array);
    *at->array = keys;
    return status;
}

static pennon_status make_at(const pn_level *at, pennon_error *error) {
    const pn_type *type = &at->trail.field->type;
    if (type->id == PN_DICTIONARY)
        return at->array->dictionary ? PENNON_OK : make_dictionary(at, error);
    for (size_t i = 0; i < pn_min(type->child_count, at->array->child_count); i++)
        PN_TRY(make_at(&(pn_level){at, &at->array->children[i], {&at->trail, &type->children[i]}},
                       error));
    return PENNON_OK;
}

pennon_status pn_dictionaries_make(pn_array *array, const pn_field *field, pennon_error *error) {
    return make_at(&(pn_level){.array = array, .trail.field = field}, error);
}
