#include "file/v2_1/page_draft.h"

#include "arrow/select.h"

pennon_status pn_page_draft_init(pn_page_draft *draft, const pn_leaf *leaf, pn_memory *memory,
                                 pennon_error *error) {
    const pn_array no_levels = pn_array_of_width(sizeof(uint16_t), memory);
    *draft = (pn_page_draft){.leaf = leaf, .levels = {.rep = no_levels, .def = no_levels}};
    const pn_type *type = &leaf->field->type;
    if (type->id != PN_DICTIONARY) return pn_array_init(&draft->values, type, memory, error);
    draft->values = pn_array_of_width(sizeof(uint32_t), memory);
    pn_array model;
    pennon_status status = pn_array_init(&model, &type->children->type, memory, error);
    if (status == PENNON_OK) status = pn_distinct_init(&draft->dictionary, &model, memory, error);
    pn_array_release(&model);
    if (status != PENNON_OK || type->children->type.id != PN_BOOL) return status;
    const uint8_t false_and_true = 2;
    return pn_array_append_bits(&draft->dictionary.values, &false_and_true, pn_rows_range(0, 2),
                                error);
}

void pn_page_draft_release(pn_page_draft *draft) {
    pn_array_release(&draft->levels.rep);
    pn_array_release(&draft->levels.def);
    pn_array_release(&draft->values);
    pn_distinct_release(&draft->dictionary);
    pn_dictionary_release(draft->source);
    pn_buffer_release(&draft->source_codes);
    *draft = (pn_page_draft){0};
}

size_t pn_page_draft_bytes(const pn_page_draft *draft) {
    return draft->levels.rep.values.size + draft->levels.def.values.size +
           pn_array_bytes(&draft->values) + pn_array_bytes(&draft->dictionary.values) +
           draft->dictionary.slots.size + draft->source_codes.size +
           (draft->source ? pn_array_bytes(&draft->source->values) : 0);
}

size_t pn_page_draft_gaps(const pn_page_draft *draft) {
    const uint16_t *def = (const uint16_t *)draft->levels.def.values.data;
    size_t end = draft->levels.def.length;
    while (end && def[end - 1] > draft->leaf->layers.layer[0].visible) end--;
    return draft->levels.def.length - end;
}

static pennon_status reserve_scaled(pn_array *array, size_t more, size_t held,
                                    pennon_error *error) {
    pn_buffer *const buffers[] = {&array->values, &array->offsets};
    for (size_t i = 0; i < PN_COUNT(buffers); i++) {
        if (buffers[i]->size)
            PN_TRY(pn_buffer_reserve(buffers[i], buffers[i]->size * more / held, error));
    }
    for (size_t i = 0; i < array->child_count; i++)
        PN_TRY(reserve_scaled(&array->children[i], more, held, error));
    return PENNON_OK;
}

pennon_status pn_page_draft_reserve(pn_page_draft *draft, size_t bytes, pennon_error *error) {
    const size_t held = pn_page_draft_bytes(draft);
    if (held == 0 || held >= bytes) return PENNON_OK;
    PN_TRY(reserve_scaled(&draft->levels.rep, bytes - held, held, error));
    PN_TRY(reserve_scaled(&draft->levels.def, bytes - held, held, error));
    return reserve_scaled(&draft->values, bytes - held, held, error);
}
