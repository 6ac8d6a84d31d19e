#include "write/index/vector/records.h"

#include "index/vector/coding.h"

/* A single value if `count` is 0. */
static void add_column(pn_record_layout *layout, const char *name, pn_type_id id, size_t count) {
    const size_t at = layout->column_count++;
    pn_field *item = &layout->items[at], *field = &layout->fields[at];
    *item = (pn_field){"item", PN_NO_FIELD_ID, .nullable = true, .type = {.id = id}};
    *field = *item;
    field->name = name;
    if (count)
        field->type = (pn_type){PN_FIXED_LIST, (uint32_t)count, .child_count = 1, .children = item};
    layout->offsets[at] = layout->size;
    layout->widths[at] = pn_type_width(&item->type) * pn_max(count, 1);
    layout->size += layout->widths[at];
}

void pn_record_layout_init(pn_record_layout *layout, const pn_vector_model *model) {
    static const pn_type_id TYPES[] = {[PN_ELEMENT_FLOAT32] = PN_FLOAT32,
                                       [PN_ELEMENT_FLOAT16] = PN_FLOAT16,
                                       [PN_ELEMENT_FLOAT64] = PN_FLOAT64,
                                       [PN_ELEMENT_INT8] = PN_INT8,
                                       [PN_ELEMENT_UINT8] = PN_UINT8};
    const pn_element element = model->coding == PN_CODING_FLAT ? model->element : PN_ELEMENT_UINT8;
    *layout = (pn_record_layout){0};
    add_column(layout, "_rowid", PN_UINT64, 0);
    add_column(layout, pn_coding_column(model->coding), TYPES[element],
               model->code_width / pn_element_width(element));
    if (model->coding != PN_CODING_RQ) return;
    add_column(layout, PN_RQ_BIASES, PN_FLOAT32, 0);
    add_column(layout, PN_RQ_SCALES, PN_FLOAT32, 0);
    add_column(layout, PN_RQ_ERRORS, PN_FLOAT32, 0);
    if (model->bits == 1) return;
    add_column(layout, PN_RQ_EXTRA, PN_UINT8, pn_rq_extra_width(model));
    add_column(layout, PN_RQ_FINE_BIASES, PN_FLOAT32, 0);
    add_column(layout, PN_RQ_FINE_SCALES, PN_FLOAT32, 0);
}

void pn_record_of(const pn_record_layout *layout, const pn_vector_model *model,
                  const pn_partition *partition, size_t row, uint64_t name, uint8_t *out) {
    const pn_buffer *const values[] = {[PN_RECORD_BIAS] = &partition->biases,
                                       [PN_RECORD_SCALE] = &partition->scales,
                                       [PN_RECORD_ERROR] = &partition->errors,
                                       [PN_RECORD_EXTRA] = &partition->extra,
                                       [PN_RECORD_FINE_BIAS] = &partition->fine_biases,
                                       [PN_RECORD_FINE_SCALE] = &partition->fine_scales};
    pn_record_put(layout, out, PN_RECORD_NAME, &name);
    const pn_codes codes = pn_codes_of(model, partition->codes.data);
    const uint8_t *first = codes.data + pn_code_offset(codes, row);
    if (!codes.in_blocks) pn_record_put(layout, out, PN_RECORD_CODES, first);
    for (size_t j = 0; codes.in_blocks && j < codes.width; j++)
        out[layout->offsets[PN_RECORD_CODES] + j] = first[j * pn_code_stride(codes)];
    for (pn_record_column column = PN_RECORD_BIAS; column < layout->column_count; column++)
        pn_record_put(layout, out, column, values[column]->data + row * layout->widths[column]);
}
