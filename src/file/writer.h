/* Writing one data file of format 2.1 or 2.2 from batches.
 *
 * Each column gathers rows until it has a page. Pages are encoded on the context's threads, and
 * written in the order in which they filled up, so the bytes do not depend on the threads.
 *
 * One thread at a time uses a writer, and its waits end as runtime/cancel_scope.h says. After a
 * failure a writer can only be closed. */
#ifndef PN_FILE_WRITER_H
#define PN_FILE_WRITER_H

#include "file/file.h"
#include "pennon/context.h"
#include "storage/write.h"

typedef struct pn_file_writer pn_file_writer;

/* All that it points to outlives the writer. */
typedef struct pn_file_options {
    pn_format format;
    bool is_small;            /* spend time, also the readers', on a smaller file */
    bool prunes_dictionaries; /* leave out the entries that no row has */
    /* A struct of the columns as they are stored, with Lance's field ids. A struct whose metadata
     * says that it is packed takes one column. A blob is its description, as pn_blob_describe()
     * makes it, and a null blob is a null description. */
    const pn_field *schema;
    pn_bytes schema_message; /* the file's Schema message: fields (1) and metadata (5) */
} pn_file_options;

/* Refuses, naming the field, a schema that the format cannot hold. Opening does this too. */
PN_STATUS pn_file_check_schema(const pn_field *schema, pn_format format, pennon_error *error);

/* The upload is empty and stays the caller's. It and the context outlive the writer. */
PN_STATUS pn_file_writer_open(pennon_context *context, pn_upload *upload,
                              const pn_file_options *options, pn_file_writer **out,
                              pennon_error *error);
/* Accepts NULL. Afterwards no thread uses the upload. */
void pn_file_writer_close(pn_file_writer *writer);

/* Copies a range of rows of `batch`, a valid array of the schema's type that stays the caller's.
 * What lies under a null is ignored. A null where the schema allows none is the caller's to refuse.
 */
PN_STATUS pn_file_writer_append(pn_file_writer *writer, const pn_array *batch, pn_rows rows,
                                pennon_error *error);

/* Puts the bytes of a blob into the file, for its description to point to. */
PN_STATUS pn_file_writer_put_blob(pn_file_writer *writer, pn_bytes blob, uint64_t *position,
                                  pennon_error *error);

/* Whether the rows of that batch belong in another file. This one may have so many pages that their
 * metadata, which is held until the end, would outgrow the memory budget. Or a dictionary's keys of
 * one byte may run out: other readers merge the dictionaries of a file's neighbouring pages. */
bool pn_file_writer_is_full(const pn_file_writer *writer, const pn_array *batch);

/* For an index's file. Global buffers are numbered from 1 on, in the order of these calls. The
 * message takes the place of the options', and has the same fields. */
PN_STATUS pn_file_writer_add_global_buffer(pn_file_writer *writer, pn_bytes content,
                                           uint32_t *number, pennon_error *error);
void pn_file_writer_set_schema_message(pn_file_writer *writer, pn_bytes message);

typedef struct pn_written_file {
    uint64_t size, rows;
    size_t column_count;
    const int32_t *field_ids; /* of column 0, 1 and so on; it lasts as long as the writer */
} pn_written_file;

/* Writes the rest, and seals the upload, which the caller is to finish. */
PN_STATUS pn_file_writer_finish(pn_file_writer *writer, pn_written_file *out, pennon_error *error);

#endif
