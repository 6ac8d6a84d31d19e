/* Repetition and definition levels: how a leaf column records the lists and structs above it.
 *
 * A page lists its layers, the leaf first. Walking them hands out definition levels from 1: one to
 * a layer that has nulls, and then one to a list layer that has empty lists. Each entry of the page
 * has the level of the outermost thing that is null or empty there, or 0 for a value. Its
 * repetition level is how many lists start at it, counted from the innermost.
 *
 *   list<int>, with null items (1), null lists (2) and empty lists (3)
 *
 *   rows    [7, null]   []   null   [9]
 *   rep      1  0       1    1       1
 *   def      0  1       3    2       0
 *   slots    7  ?                    9
 *
 * An entry has a slot in a layer unless a list above that layer is null or empty. A fixed-size list
 * of structs is a layer that repeats every entry above it once per item. */
#ifndef PN_FILE_V2_1_LEVELS_H
#define PN_FILE_V2_1_LEVELS_H

#include "base/wire/protobuf_write.h"
#include "file/v2_1/messages.h"
#include "file/workspace.h"

typedef struct pn_layer {
    bool is_list, has_nulls, has_empties;
    uint16_t below;   /* the definition levels of the layers below it end here */
    uint16_t visible; /* entries with a higher definition level have no slot in it */
    uint16_t depth;   /* entries with a lower repetition level go on with the slot before */
} pn_layer;

typedef struct pn_layers {
    size_t count; /* at least 1 */
    const pn_layer *layer;
    uint16_t max_rep; /* starts a row */
} pn_layers;

/* Hands out the levels to layers whose first three members are set. */
pn_layers pn_layers_number(pn_layer *layer, size_t count);

/* From the repeated field `number` of a layout message. */
PN_STATUS pn_layers_parse(pn_bytes message, uint64_t number, pn_arena *arena, pn_layers *out,
                          pennon_error *error);
void pn_layers_put(pn_proto_writer *out, uint32_t number, const pn_layers *layers);

static inline uint16_t pn_layers_max_def(const pn_layers *layers) {
    const pn_layer *top = &layers->layer[layers->count - 1];
    return (uint16_t)(top->below + top->has_nulls + top->has_empties);
}

/* The arrays from a leaf up to its top-level field. */
typedef struct pn_path {
    pn_array *array;
    bool is_filled; /* an earlier leaf has appended this array's own part */
    const struct pn_path *parent;
} pn_path;

/* How many entries have a slot in the leaf. */
PN_STATUS pn_levels_slots(pn_workspace *work, const pn_layers *layers, const pn_levels *levels,
                          size_t *out, pennon_error *error);

/* Which of the leaf's slots are valid, or NULL if all are. It lasts until the next call here. */
PN_STATUS pn_levels_validity(pn_workspace *work, const pn_layers *layers, const uint8_t **out,
                             pennon_error *error);

/* Turns work->levels, which hold whole rows, into the nulls of the leaf, whose `slots` the caller
 * has just appended, and into the rows of the arrays above it. The levels are used up. */
PN_STATUS pn_unravel(pn_workspace *work, const pn_layers *layers, const pn_path *leaf, size_t slots,
                     pennon_error *error);

/* Appends some `entries` of `from` to work->levels. */
PN_STATUS pn_levels_append(pn_workspace *work, const pn_levels *from, pn_rows entries,
                           pennon_error *error);

/* Of a chunk's levels, appends to work->levels the entries of `rows`, which count the rows that
 * start in it, of which there must be `row_count`; and first, if `with_lead`, those before the
 * first start. *slots are the values that go with them, and last until the next call here. */
PN_STATUS pn_levels_select(pn_workspace *work, const pn_layers *layers, const pn_levels *chunk,
                           size_t row_count, bool with_lead, pn_rows rows, pn_rows *slots,
                           pennon_error *error);

/* Replaces `out` by the u32 positions of the entries that start a row, and then their count. */
PN_STATUS pn_levels_row_starts(pn_workspace *work, const pn_layers *layers, const pn_levels *levels,
                               pn_buffer *out, size_t *row_count, pennon_error *error);

#endif
