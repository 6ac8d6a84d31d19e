/* Writes the layout that full_zip.c draws. */
#include "encoding/bitpack.h"
#include "encoding/plain.h"
#include "file/v2_1/page_write.h"

enum { ENTRIES, INDEX };

typedef struct zipper {
    pn_page_work *work;
    const pn_value_plan *plan;
    unsigned rep_bits, def_bits;
    size_t control_size;
    size_t value_size;  /* with a fixed width */
    size_t length_size; /* otherwise */
} zipper;

static pennon_status put_value(const zipper *zip, size_t slot, pn_buffer *out,
                               pennon_error *error) {
    const size_t start = out->size;
    PN_TRY(pn_buffer_resize(out, start + zip->length_size, error));
    PN_TRY(pn_encode_value(zip->work->encoder, zip->plan->encoding, zip->plan->from, slot, out,
                           error));
    const uint64_t size = out->size - start - zip->length_size;
    if (zip->length_size == 4 && size > UINT32_MAX)
        return pn_unsupported(error, PENNON_REASON_LIMIT, "a packed struct has 4 GiB or more");
    if (zip->length_size) pn_uint_put(out->data + start, zip->length_size, 0, size);
    return PENNON_OK;
}

/* The index gets a u64 for each row. */
static pennon_status zip_entries(const zipper *zip, pn_buffer *out, pn_buffer *index,
                                 pennon_error *error) {
    const pn_levels *levels = zip->work->levels;
    const pn_layers *layers = &zip->work->layers;
    const uint16_t *reps = (const uint16_t *)levels->rep.values.data,
                   *defs = (const uint16_t *)levels->def.values.data;
    const size_t bytes = pn_array_bytes(zip->plan->from);
    PN_TRY(pn_buffer_reserve(out, bytes + levels->count * zip->control_size, error));
    for (size_t i = 0, slot = 0; i < levels->count; i++) {
        const uint32_t rep = zip->rep_bits ? reps[i] : 0, def = zip->def_bits ? defs[i] : 0;
        const uint32_t control = rep << zip->def_bits | def;
        if (index && rep == layers->max_rep)
            PN_TRY(pn_buffer_append(index, &out->size, sizeof(uint64_t), error));
        PN_TRY(pn_buffer_append(out, &control, zip->control_size, error));
        if (def > layers->layer[0].visible) continue;
        if (def == 0 || !zip->length_size) PN_TRY(put_value(zip, slot, out, error));
        slot++;
    }
    return index ? pn_buffer_append(index, &out->size, sizeof(uint64_t), error) : PENNON_OK;
}

static void narrow_index(pn_buffer *index, uint64_t largest) {
    const size_t count = index->size / 8;
    size_t width = 1;
    while (pn_bits_needed(largest) > width * 8) width *= 2;
    for (size_t i = 0; i < count; i++)
        pn_uint_put(index->data, width, i, pn_uint_at(index->data, 8, i));
    index->size = count * width;
}

static void put_layout(const zipper *zip, pn_proto_writer *out) {
    const size_t layout = pn_proto_begin(out, PN_PAGE_FULL_ZIP);
    pn_proto_put_nonzero(out, PN_FULL_ZIP_REP_BITS, zip->rep_bits);
    pn_proto_put_nonzero(out, PN_FULL_ZIP_DEF_BITS, zip->def_bits);
    pn_proto_put_nonzero(out, PN_FULL_ZIP_VALUE_BITS, zip->value_size * 8);
    pn_proto_put_nonzero(out, PN_FULL_ZIP_LENGTH_BITS, zip->length_size * 8);
    pn_proto_put_uint(out, PN_FULL_ZIP_ENTRIES, zip->work->levels->count);
    pn_proto_put_uint(out, PN_FULL_ZIP_SLOTS, zip->plan->from->length);
    pn_encoding_put(out, PN_FULL_ZIP_VALUES, zip->plan->encoding);
    pn_layers_put(out, PN_FULL_ZIP_LAYERS, &zip->work->layers);
    pn_proto_end(out, layout);
}

pennon_status pn_full_zip_write(pn_page_work *work, const pn_value_plan *plan,
                                pennon_error *error) {
    zipper zip = {work, plan, pn_bits_needed(work->layers.max_rep),
                  pn_bits_needed(pn_layers_max_def(&work->layers)),
                  .value_size = pn_encoded_width(plan->encoding)};
    const size_t control_bits = zip.rep_bits + zip.def_bits;
    zip.control_size = control_bits > 16 ? 4 : pn_div_up(control_bits, 8);
    if (!zip.value_size)
        zip.length_size = plan->from->layout == PN_LAYOUT_BYTES ? plan->from->width : 4;
    if (zip.value_size > UINT32_MAX / 8)
        return pn_unsupported(error, PENNON_REASON_LIMIT,
                              "a value of fixed size has 512 MiB or more");
    pn_encoded_page *page = work->out;
    put_layout(&zip, &page->layout);
    const bool is_indexed = zip.rep_bits || zip.length_size;
    page->buffer_count = 1 + is_indexed;

    /* Vectors without nulls are already laid out as the page is. */
    pn_array *leaf = pn_plain_leaf(work->values);
    if (leaf && !zip.control_size && pn_is_plain(plan->encoding, work->values)) {
        page->buffers[ENTRIES] = leaf->values;
        leaf->values = (pn_buffer){0};
        return PENNON_OK;
    }
    PN_TRY(zip_entries(&zip, &page->buffers[ENTRIES], is_indexed ? &page->buffers[INDEX] : NULL,
                       error));
    narrow_index(&page->buffers[INDEX], page->buffers[ENTRIES].size);
    return PENNON_OK;
}
