/* Writing the FST that maps a partition's terms, which come in order, to 0, 1, 2 and so on. */
#ifndef PN_WRITE_INDEX_TEXT_FST_WRITER_H
#define PN_WRITE_INDEX_TEXT_FST_WRITER_H

#include "base/buffer.h"

/* Starts as {0}. */
typedef struct pn_fst_writer {
    pn_buffer bytes;
    uint32_t count;
    pn_buffer path;  /* the nodes along the last term, from the root, which are not written yet */
    pn_buffer edges; /* theirs, to those that are */
    pn_buffer tails; /* some written nodes of one edge, for terms with the same ending to share */
} pn_fst_writer;

PN_STATUS pn_fst_writer_add(pn_fst_writer *self, pn_bytes term, pennon_error *error);
/* After at least one term. Leaves the whole in `bytes`. */
PN_STATUS pn_fst_writer_finish(pn_fst_writer *self, pennon_error *error);
void pn_fst_writer_release(pn_fst_writer *self);

#endif
