/* From rows to new fragments, each of one data file. */
#ifndef PN_WRITE_FRAGMENTS_H
#define PN_WRITE_FRAGMENTS_H

#include "file/writer.h"
#include "write/commit.h"
#include "write/input.h"
#include "write/progress.h"
#include "write/stored_form.h"

/* What all files of one write have in common. A limit of 0 is the default. */
typedef struct pn_write_spec {
    uint64_t most_rows, most_bytes; /* of a file */
    pn_file_options file;
    pn_field table; /* the written schema */
    pn_field stored;
} pn_write_spec;

/* Completes a spec that has its limits and its compression, and that must not move afterwards.
 * `schema` is a message of table/schema_write.h. What format 2.`minor` cannot hold is refused. */
PN_STATUS pn_write_spec_bind(pn_write_spec *spec, pn_arena *arena, pn_bytes schema, uint32_t minor,
                             pennon_error *error);

/* The files that one stream became. It starts as {0}. */
typedef struct pn_fragments {
    pn_arena arena;
    pn_uuid_text id; /* file N is "ID-N.lance" */
    pn_buffer list;  /* of pn_new_fragment */
    size_t column_count;
    const int32_t *field_ids; /* of the columns of every file */

    /* The last file is made durable while the next is written. */
    pn_upload *sealed;
    bool is_finished_by_commit; /* the writer's end leaves `sealed` for pn_change to take */
} pn_fragments;

static inline size_t pn_fragments_count(const pn_fragments *fragments) {
    return fragments->list.size / sizeof(pn_new_fragment);
}

static inline const pn_new_fragment *pn_fragments_items(const pn_fragments *fragments) {
    return (const pn_new_fragment *)fragments->list.data;
}

/* Lists the next file, once the id and the columns are set. */
PN_STATUS pn_fragments_add(pn_fragments *fragments, uint64_t rows, uint64_t size,
                           pennon_error *error);
void pn_fragments_release(pn_fragments *fragments);

/* Whether the files' columns hold the spec's fields, each once and in their order. */
bool pn_fragments_suit(const pn_fragments *fragments, const pn_write_spec *spec);

/* For rows that come a piece at a time. It starts with the first five members, and the rest zero.
 */
typedef struct pn_fragment_writer {
    const pn_target *target;
    const pn_write_spec *spec;
    pennon_write_counters *counters;
    pn_fragments *out;
    bool is_cut_by_caller; /* no limit ends a file */

    size_t files_begun;
    uint64_t finished_bytes;
    /* The open file, if there is one. */
    pn_upload *upload;
    pn_file_writer *file;
    uint64_t rows;
} pn_fragment_writer;

/* Puts all the rows, at least one, into one file, which then ends if it has reached a limit. The
 * piece is as pn_stored_rows() takes it, and can only be released afterwards. `origin` may be NULL.
 */
PN_STATUS pn_fragment_writer_append(pn_fragment_writer *writer, pn_array *piece,
                                    const pn_row_origin *origin, pennon_error *error);
/* Appends the input's rows until its stream ends. */
PN_STATUS pn_fragment_writer_drain(pn_fragment_writer *writer, pn_input *input,
                                   pennon_error *error);
/* Ends the open file, if there is one. */
PN_STATUS pn_fragment_writer_cut(pn_fragment_writer *writer, pennon_error *error);
/* Does that if `status` is good, and passes it through. After a failure no file is left. */
PN_STATUS pn_fragment_writer_end(pn_fragment_writer *writer, pennon_status status,
                                 pennon_error *error);

/* Writes all the input's rows. After a failure no file is left, as far as storage lets us delete.
 * `error` is not NULL. */
PN_STATUS pn_fragments_write(const pn_target *target, const pn_write_spec *spec, pn_input *input,
                             pn_write_progress *progress, pn_fragments *out, pennon_error *error);

/* Tries to delete files that no version names, even if the write has been cancelled. */
void pn_fragments_discard(const pn_target *target, pn_fragments *fragments);
/* The same for fragments whose files have all been finished. */
void pn_fragments_delete(const pn_target *target, const pn_fragments *fragments);

#endif
