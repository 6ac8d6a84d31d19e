/* Writing the FST that maps a partition's terms, which come in order, to their numbers. */
#ifndef PN_WRITE_INDEX_TEXT_FST_WRITER_H
#define PN_WRITE_INDEX_TEXT_FST_WRITER_H

#include "write/index/file_writer.h"

/* Starts as {0}. */
typedef struct pn_fst_writer {
    pn_buffer bytes;
    uint32_t count;
    uint64_t term_bytes;
    pn_buffer path;  /* the nodes along the last term, from the root, which are not written yet */
    pn_buffer edges; /* theirs, to those that are */
    pn_buffer tails; /* some written nodes of one edge, for terms with the same ending to share */
} pn_fst_writer;

/* The numbers are 0, 1, 2 and so on, in any order. */
PN_STATUS pn_fst_writer_add(pn_fst_writer *self, pn_bytes term, uint32_t number,
                            pennon_error *error);
/* After the last term: writes the partition's file of tokens. */
PN_STATUS pn_fst_writer_save(pn_fst_writer *self, pn_index_build *build, const char *name,
                             pennon_error *error);
void pn_fst_writer_release(pn_fst_writer *self);

#endif
