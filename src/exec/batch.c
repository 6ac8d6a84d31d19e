#include "exec/batch.h"

pennon_status pn_batch_init(pn_array *batch, const pn_type *type, size_t rows, pn_memory *memory,
                            pennon_error *error) {
    PN_TRY(pn_array_init(batch, type, memory, error));
    pn_array_set_limit(batch, rows > 1 ? PN_MOST_BUFFER_BYTES : PN_MOST_ROW_BYTES);
    return PENNON_OK;
}

/* The bytes that every row has; *open counts the parts of unknown size. */
static size_t fixed_bytes(const pn_type *type, size_t *open) {
    if (type->id == PN_DICTIONARY) return 4;
    if (type->id != PN_STRUCT && type->id != PN_FIXED_LIST) {
        bool is_open = type->id >= PN_STRING;
        *open += is_open;
        return is_open ? 4 : pn_type_width(type);
    }
    size_t bytes = 0;
    for (size_t i = 0; i < type->child_count; i++)
        bytes += fixed_bytes(&type->children[i].type, open);
    return pn_min(type->id == PN_FIXED_LIST ? pn_times(bytes, type->size) : bytes, UINT32_MAX);
}

size_t pn_row_bytes(const pn_type *columns, const pn_snapshot *snapshot,
                    const pn_fragment *fragment) {
    enum { USUAL_OPEN_BYTES = 16 };
    size_t open = 0, bytes = fixed_bytes(columns, &open);
    if (open == 0) return pn_max(bytes, 1);

    /* What the files hold beyond the table's fixed parts may all belong to ours. */
    size_t all_open = 0, all_fixed = fixed_bytes(&snapshot->schema.type, &all_open), stored = 0;
    for (size_t i = 0; i < fragment->file_count; i++)
        stored += pn_min(fragment->files[i].size / pn_max(fragment->rows, 1), UINT32_MAX);
    return bytes + pn_max(open * USUAL_OPEN_BYTES, stored - pn_min(stored, all_fixed));
}

size_t pn_field_bytes(const pn_field *field, const pn_snapshot *snapshot,
                      const pn_fragment *fragment) {
    return pn_row_bytes(&(pn_type){.id = PN_STRUCT, .child_count = 1, .children = field}, snapshot,
                        fragment);
}
