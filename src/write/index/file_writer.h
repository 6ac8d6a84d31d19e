/* Writing one file of a new segment: a Lance file with a schema of its own. The calling thread of a
 * build opens and finishes it. After a failure it can only be closed. */
#ifndef PN_WRITE_INDEX_FILE_WRITER_H
#define PN_WRITE_INDEX_FILE_WRITER_H

#include "write/index/builder.h"

typedef struct pn_index_writer pn_index_writer;

/* `columns` need no ids, and are not kept. *out is NULL after a failure. */
PN_STATUS pn_index_writer_open(pn_index_build *build, const char *name, const pn_field *columns,
                               size_t column_count, pn_index_writer **out, pennon_error *error);
/* Accepts NULL. */
void pn_index_writer_close(pn_index_writer *self);

/* Copies all rows of an array for each column. The arrays are of one length. */
PN_STATUS pn_index_writer_append(pn_index_writer *self, const pn_array *columns,
                                 pennon_error *error);
/* One row of columns that are not nested, from the bytes of each one's value. */
PN_STATUS pn_index_writer_append_row(pn_index_writer *self, const pn_bytes *values,
                                     pennon_error *error);

/* At any time before the end. Global buffers are numbered from 1 on, in the order of these calls;
 * `number` may be NULL. */
PN_STATUS pn_index_writer_add_buffer(pn_index_writer *self, pn_bytes content, uint32_t *number,
                                     pennon_error *error);
/* Likewise, to the schema's metadata. Both are copied, and a failure shows at the end. */
void pn_index_writer_add_metadata(pn_index_writer *self, const char *key, const char *value);

/* Writes the rest, and lists the file in the segment's entry. */
PN_STATUS pn_index_writer_finish(pn_index_writer *self, pennon_error *error);

#endif
