/* The container of formats 2.0 and later. Integers are little-endian; positions count from the
 * start of the file.
 *
 *   page buffers
 *   global buffers         number 0 describes the file: its schema and its row count. In our own
 *                          files it comes last, right after the checksums (storage/checksums.h)
 *   column metadata        a protobuf message per column, listing its pages
 *   column table           u64 position, u64 size of each column's metadata
 *   global buffer table    u64 position, u64 size of each global buffer
 *   footer, 40 bytes       u64 position of the column metadata, of the column table and of the
 *                          global buffer table; u32 global buffers, u32 columns;
 *                          u16 major, u16 minor; "LANC" */
#ifndef PN_FILE_CONTAINER_H
#define PN_FILE_CONTAINER_H

#include "file/parsed.h"

/* A range that lies within the file. */
typedef struct pn_extent {
    uint64_t offset;
    uint64_t size;
} pn_extent;

typedef struct pn_page {
    uint64_t first_row;
    uint64_t rows;
    pn_bytes encoding; /* an ArrayEncoding message in 2.0, later a PageLayout */
    size_t buffer_count;
    const pn_extent *buffers;
    pn_lazy parsed; /* the page reader's own */
} pn_page;

typedef struct pn_column {
    pn_parsed base;
    pn_bytes encoding; /* a ColumnEncoding message */
    uint64_t rows;
    size_t page_count;
    pn_page *pages;
} pn_column;

/* How much of a remote file's end the first request brings. */
enum { PN_REMOTE_TAIL_SIZE = 64 << 10 };

/* `tail` is the end of the file, which pn_file_open() has read. */
PN_STATUS pn_container_open(pn_object *object, pn_bytes tail, pn_column_list wanted, pn_file **out,
                            pennon_error *error);

/* Replaces the content of `into` by a global buffer. */
PN_STATUS pn_container_read_buffer(const pn_file *file, pn_object *object, uint64_t number,
                                   pn_buffer *into, pennon_error *error);

uint32_t pn_container_column_count(const pn_file *file);
PN_STATUS pn_container_column(const pn_file_reader *reader, int32_t index, pn_column **out,
                              pennon_error *error);

/* The same, checking that it has `rows`. */
PN_STATUS pn_container_column_with(const pn_file_reader *reader, int32_t index, pn_rows rows,
                                   pn_column **out, pennon_error *error);

/* Removes from `rest` the rows that lie in the page of its first one, and returns them counted from
 * the start of that page. All of `rest` is below column->rows. */
pn_rows pn_column_cut(pn_column *column, pn_rows *rest, pn_page **page);

#endif
