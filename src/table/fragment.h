/* Reading physical rows of one fragment at a time, whichever of its files hold a field. */
#ifndef PN_TABLE_FRAGMENT_H
#define PN_TABLE_FRAGMENT_H

#include "file/file.h"
#include "table/snapshot.h"

/* For one thread. It opens files on first use, and closes them when it moves on. */
typedef struct pn_fragment_reader pn_fragment_reader;

/* The snapshot and the workspace outlive the reader. */
PN_STATUS pn_fragment_reader_create(const pn_snapshot *snapshot, pn_workspace *work,
                                    pn_fragment_reader **out, pennon_error *error);
void pn_fragment_reader_close(pn_fragment_reader *reader);

/* Appends ascending `rows` of a metadata column, or of a top-level field whose structs may have
 * been pruned to some of their fields, in any order. A field that no file holds reads as null. */
PN_STATUS pn_fragment_read(pn_fragment_reader *reader, const pn_fragment *fragment,
                           const pn_field *field, pn_rows rows, pn_array *out, pennon_error *error);

/* See pn_file_read_coded(). */
PN_STATUS pn_fragment_read_coded(pn_fragment_reader *reader, const pn_fragment *fragment,
                                 const pn_field *field, pn_rows rows, const pn_array *model,
                                 pn_coded *out, pennon_error *error);

/* Fetches, in one round of requests to each remote file, what reading a range of fields will take.
 */
PN_STATUS pn_fragment_prefetch(pn_fragment_reader *reader, pn_range range,
                               const pn_field *const *fields, size_t field_count,
                               pennon_error *error);

/* The bytes that a field takes in a fragment's files; 0 if their format does not tell. */
PN_STATUS pn_fragment_measure(pn_fragment_reader *reader, const pn_fragment *fragment,
                              const pn_field *field, uint64_t *bytes, pennon_error *error);

#endif
