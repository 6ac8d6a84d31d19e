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

/* The metadata of one of a fragment's files, which is open as `object`, as pn_file_open_for() gives
 * it but through the cache. */
PN_STATUS pn_fragment_load_file(const pn_snapshot *snapshot, const pn_fragment *fragment,
                                size_t index, pn_object *object, pn_column_list wanted,
                                pn_file **out, pennon_error *error);

/* A guess at the memory that a fragment's metadata takes once so many leaves have been read. */
size_t pn_fragment_metadata_bytes(const pn_snapshot *snapshot, size_t leaves);

/* How many fragments' metadata, of so many leaves, is worth caching for a scan of `count` of them.
 * One that cycled through the cache would find nothing there next time, and push out all else. */
size_t pn_fragments_worth_caching(const pn_snapshot *snapshot, size_t count, size_t leaves);
/* Takes a fragment's metadata out of the cache. */
void pn_fragment_forget(const pn_snapshot *snapshot, const pn_fragment *fragment);

/* The rest is for prefetching. A remote file's reads are its misses; see pn_traffic. */

/* Opens the files that hold some fields, all at once. */
PN_STATUS pn_fragment_open(pn_fragment_reader *reader, const pn_fragment *fragment,
                           const pn_field *const *fields, size_t field_count, pennon_error *error);

/* The bytes that a field takes in a fragment's files; 0 if their format does not tell. */
PN_STATUS pn_fragment_measure(pn_fragment_reader *reader, const pn_fragment *fragment,
                              const pn_field *field, uint64_t *bytes, pennon_error *error);

/* As pn_file_find_page(), in the first file that holds the field. */
PN_STATUS pn_fragment_find_page(pn_fragment_reader *reader, const pn_fragment *fragment,
                                const pn_field *field, uint64_t row, pn_page_extent *out,
                                pennon_error *error);

/* Notes as misses what pn_file_list_ranges() gives. */
PN_STATUS pn_fragment_want(pn_fragment_reader *reader, pn_range range, uint64_t more,
                           const pn_field *field, pennon_error *error);

/* Fetches the misses of the fragment that the reader is in, in one round of requests. */
PN_STATUS pn_fragment_fetch_misses(pn_fragment_reader *reader, pennon_error *error);

#endif
