/* The files of a segment: Lance files, each with a schema of its own. */
#ifndef PN_INDEX_FILE_H
#define PN_INDEX_FILE_H

#include "file/container.h"
#include "index/list.h"

/* Whether a failure says only that an index cannot be used. */
static inline bool pn_is_index_trouble(pennon_status status) {
    return status == PENNON_UNSUPPORTED || status == PENNON_CORRUPT || status == PENNON_NOT_FOUND;
}

/* An open file, for one thread. What it knows of the file comes through the cache. */
typedef struct pn_index_file {
    const pn_field *schema; /* with the file's metadata; see pn_field_metadata() */
    uint64_t rows;

    struct pn_index_outline *outline;
    pn_file_reader reader;
    pn_cache *cache;
} pn_index_file;

/* The workspace outlives the file. A format before 2.0 is PENNON_UNSUPPORTED. The caller closes
 * *out, also after a failure. */
PN_STATUS pn_index_file_open(const pn_snapshot *snapshot, const pn_segment *segment,
                             const char *name, pn_workspace *work, pn_index_file *out,
                             pennon_error *error);
/* Accepts {0}, and leaves that. */
void pn_index_file_close(pn_index_file *file);

/* The top-level field of exactly that name, or NULL. */
const pn_field *pn_index_file_column(const pn_index_file *file, const char *name);

/* Appends ascending `rows` of such a field to `out`, which is an array of its type or else {0}, to
 * become one on the plain heap. Rows that the file lacks are PENNON_CORRUPT. */
PN_STATUS pn_index_file_read(pn_index_file *file, const pn_field *column, pn_rows rows,
                             pn_array *out, pennon_error *error);

/* See pn_find_lone_value(). */
PN_STATUS pn_index_file_find_value(pn_index_file *file, const pn_field *column, pn_extent *out,
                                   pennon_error *error);

/* Fetches about all that a remote file has for these ranges of its rows, in one round of requests.
 */
PN_STATUS pn_index_file_prefetch(pn_index_file *file, const pn_rows *ranges, size_t count,
                                 pennon_error *error);

/* More than any real file of its size decodes to, however well it is compressed. */
static inline uint64_t pn_index_file_most_bytes(const pn_index_file *file) {
    return pn_times(pn_object_size(file->reader.object), 1024);
}

/* Replaces the content of `into` by a global buffer. */
PN_STATUS pn_index_file_buffer(pn_index_file *file, uint64_t number, pn_buffer *into,
                               pennon_error *error);

#endif
