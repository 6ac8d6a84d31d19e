/* A spilled array keeps its shape and its lengths. The file has its buffers, level by level, each
 * after its size. */
#include "write/change/spool.h"

typedef struct entry {
    pn_array array;
    bool is_spilled;
    uint64_t position;
} entry;

static entry *entry_at(const pn_spool *spool, size_t index) {
    return (entry *)spool->entries.data + index;
}

static uint64_t spilled_size(const pn_array *array) {
    uint64_t size =
        3 * sizeof(size_t) + array->validity.size + array->offsets.size + array->values.size;
    for (size_t i = 0; i < array->child_count; i++) size += spilled_size(&array->children[i]);
    return size;
}

static pennon_status put_buffer(const pn_spill *spill, uint64_t *position, pn_buffer *buffer,
                                pennon_error *error) {
    const pn_bytes size = {(const uint8_t *)&buffer->size, sizeof buffer->size};
    PN_TRY(pn_spill_write(spill, *position, size, error));
    PN_TRY(pn_spill_write(spill, *position + size.size, pn_buffer_bytes(buffer), error));
    *position += size.size + buffer->size;
    pn_buffer_release(buffer);
    return PENNON_OK;
}

static pennon_status put_array(const pn_spill *spill, uint64_t *position, pn_array *array,
                               pennon_error *error) {
    PN_TRY(put_buffer(spill, position, &array->validity, error));
    PN_TRY(put_buffer(spill, position, &array->offsets, error));
    PN_TRY(put_buffer(spill, position, &array->values, error));
    for (size_t i = 0; i < array->child_count; i++)
        PN_TRY(put_array(spill, position, &array->children[i], error));
    return PENNON_OK;
}

static pennon_status get_buffer(const pn_spill *spill, uint64_t *position, pn_buffer *buffer,
                                pennon_error *error) {
    size_t size;
    PN_TRY(pn_spill_read(spill, *position, sizeof size, &size, error));
    PN_TRY(pn_buffer_reset(buffer, size, error));
    PN_TRY(pn_spill_read(spill, *position + sizeof size, size, buffer->data, error));
    *position += sizeof size + size;
    return PENNON_OK;
}

static pennon_status get_array(const pn_spill *spill, uint64_t *position, const pn_array *shape,
                               pn_array *out, pennon_error *error) {
    out->length = shape->length;
    if (shape->dictionary) {
        pn_dictionary_release(out->dictionary);
        out->dictionary = pn_dictionary_retain(shape->dictionary);
    }
    PN_TRY(get_buffer(spill, position, &out->validity, error));
    PN_TRY(get_buffer(spill, position, &out->offsets, error));
    PN_TRY(get_buffer(spill, position, &out->values, error));
    for (size_t i = 0; i < shape->child_count; i++)
        PN_TRY(get_array(spill, position, &shape->children[i], &out->children[i], error));
    return PENNON_OK;
}

pennon_status pn_spool_add(pn_spool *spool, pn_array *array, pennon_error *error) {
    const pennon_status status = pn_buffer_append_zeros(&spool->entries, sizeof(entry), error);
    if (status != PENNON_OK) {
        pn_array_release(array);
        return status;
    }
    entry *added = entry_at(spool, spool->count++);
    added->array = pn_array_move(array);
    const size_t bytes = pn_array_bytes(&added->array);
    added->is_spilled = bytes > spool->room;
    if (!added->is_spilled) {
        spool->room -= bytes;
        return PENNON_OK;
    }
    if (!pn_spill_reserve(&spool->spill, spilled_size(&added->array), &added->position))
        return pn_fail(error, PENNON_STORAGE,
                       "the data fits neither the memory budget nor a temporary file; set TMPDIR "
                       "to a folder with room");
    uint64_t position = added->position;
    return put_array(&spool->spill, &position, &added->array, error);
}

pennon_status pn_spool_get(pn_spool *spool, size_t index, const pn_array **out,
                           pennon_error *error) {
    const entry *wanted = entry_at(spool, index);
    *out = wanted->is_spilled ? &spool->loaded : &wanted->array;
    if (!wanted->is_spilled) return PENNON_OK;
    pn_array_release(&spool->loaded);
    PN_TRY(pn_array_init_like(&spool->loaded, &wanted->array, spool->memory, error));
    uint64_t position = wanted->position;
    return get_array(&spool->spill, &position, &wanted->array, &spool->loaded, error);
}

size_t pn_spool_length(const pn_spool *spool, size_t index) {
    return entry_at(spool, index)->array.length;
}

void pn_spool_release(pn_spool *spool) {
    for (size_t i = 0; i < spool->count; i++) pn_array_release(&entry_at(spool, i)->array);
    pn_buffer_release(&spool->entries);
    pn_array_release(&spool->loaded);
    pn_spill_release(&spool->spill);
}
