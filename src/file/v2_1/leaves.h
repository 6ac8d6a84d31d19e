/* The columns that a schema takes in a file: one for each leaf, which also records the lists and
 * structs above it. A fixed-size list of values, a packed struct and a struct without fields are
 * leaves. */
#ifndef PN_FILE_V2_1_LEAVES_H
#define PN_FILE_V2_1_LEAVES_H

#include "file/file.h"
#include "file/v2_1/levels.h"

typedef struct pn_leaf {
    const pn_field *field;
    const char *column_name; /* of the top-level field, for messages */
    bool is_blob;            /* of the first generation, which has a page layout of its own */
    /* As if each had nulls, and each list empties. */
    pn_layers layers;
    /* For each layer, which child of the layer above it is, or for the last which of the batch. */
    const uint32_t *positions;
} pn_leaf;

/* Whether a struct's metadata asks for one column. */
bool pn_is_packed(const pn_field *field);

/* Whether other readers take its values only from mini-block pages: those of a dictionary field,
 * and fixed-size lists of booleans. */
bool pn_leaf_needs_chunks(const pn_leaf *leaf);

/* Refuses, naming the field, what the format cannot hold. */
PN_STATUS pn_leaves_list(const pn_field *schema, pn_format format, pn_arena *arena,
                         const pn_leaf **out, size_t *count, pennon_error *error);

#endif
