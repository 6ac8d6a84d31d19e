/* The rows of a write: an Arrow stream, checked, converted to the table's schema and cut into
 * pieces of bounded size, whatever the size of its batches. */
#ifndef PN_WRITE_INPUT_H
#define PN_WRITE_INPUT_H

#include "arrow/array.h"
#include "pennon/arrow_c.h"

/* It starts as {0}, and pn_input_release() ends it, also after a failure. */
typedef struct pn_input {
    pn_arena arena;
    struct ArrowArrayStream stream;
    struct ArrowSchema arrow_schema;
    pn_field given; /* the stream's schema, in plain types */

    pn_memory *memory;
    pn_field shape;  /* of the pieces */
    size_t *sources; /* for each of its columns, the given one or SIZE_MAX */

    pn_type table;
    struct ArrowArray batch;
    uint64_t taken;        /* of its rows */
    pn_array dictionaries; /* no rows, but the batch's dictionaries, which are imported once */
    size_t piece_rows;     /* what the last piece suggests for the next */
} pn_input;

/* Takes the stream, also when it fails, and reads its schema. */
PN_STATUS pn_input_open(pn_input *input, struct ArrowArrayStream *stream, pennon_error *error);
void pn_input_release(pn_input *input);

/* PENNON_SCHEMA_MISMATCH, with every reason why rows of `given` cannot go into a table of that
 * written schema. */
PN_STATUS pn_input_check(const pn_field *given, const pn_field *table, pennon_error *error);

/* Makes that check, and prepares for the next call. The table's columns last until the last
 * such call, and `memory` outlives the input and its pieces. */
PN_STATUS pn_input_bind(pn_input *input, const pn_field *table, pn_memory *memory,
                        pennon_error *error);

/* At most `most_rows` rows, and none only at the end. They have the table's types, but a blob is
 * large_binary or a struct of pn_blob_input's fields. The caller releases *out, also on failure. */
PN_STATUS pn_input_next(pn_input *input, uint64_t most_rows, pn_array *out, pennon_error *error);

/* The bytes; or a URI, with a range of that file or with neither number for all of it. */
enum pn_blob_input { PN_BLOB_DATA, PN_BLOB_URI, PN_BLOB_POSITION, PN_BLOB_SIZE };

#endif
