/* Writing the container that container.h draws, with the checksums of storage/checksums.h. One
 * thread at a time uses a writer. After a failure it can only be closed. */
#ifndef PN_FILE_CONTAINER_WRITE_H
#define PN_FILE_CONTAINER_WRITE_H

#include "file/container.h"
#include "storage/write.h"

typedef struct pn_container_writer pn_container_writer;

/* The upload is empty. It stays the caller's, and outlives the writer. `format` is 2.1 or 2.2. */
PN_STATUS pn_container_writer_create(pn_upload *upload, pn_format format, uint32_t column_count,
                                     pn_container_writer **out, pennon_error *error);
/* Accepts NULL. */
void pn_container_writer_close(pn_container_writer *writer);

/* Writes one buffer, made of `parts` in their order, at the next multiple of 64. It is a page's
 * once pn_container_add_page() lists it, or else something that values point to, as a blob is.
 * Small parts are gathered, so there may be many. */
PN_STATUS pn_container_write_buffer(pn_container_writer *writer, const pn_bytes *parts,
                                    size_t part_count, pn_extent *out, pennon_error *error);

/* Adds a page to the end of column `index`. `layout` is a PageLayout message, and is copied. */
PN_STATUS pn_container_add_page(pn_container_writer *writer, uint32_t index, uint64_t rows,
                                pn_bytes layout, const pn_extent *buffers, size_t buffer_count,
                                pennon_error *error);

/* Writes a global buffer. They are numbered from 1 on, in the order of these calls. */
PN_STATUS pn_container_add_global_buffer(pn_container_writer *writer, pn_bytes content,
                                         uint32_t *number, pennon_error *error);

/* About how large the file would be if it were finished now. */
uint64_t pn_container_writer_size(const pn_container_writer *writer);

/* Writes the rest, and seals the upload, whose size is then the file's. `schema` is a Schema
 * message, of fields (1) and metadata (5), to which the checksums' key is added. */
PN_STATUS pn_container_finish(pn_container_writer *writer, pn_bytes schema, uint64_t rows,
                              pennon_error *error);

#endif
