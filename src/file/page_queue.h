/* The pages of a file on their way from drafts to its container. The context's threads encode them
 * side by side, and write them one at a time, in the order in which they came.
 *
 * One thread at a time calls these. It does the same work whenever it would otherwise wait. After a
 * failure, which any later call reports, a queue can only be closed. */
#ifndef PN_FILE_PAGE_QUEUE_H
#define PN_FILE_PAGE_QUEUE_H

#include "file/container_write.h"
#include "file/v2_1/page_write.h"

typedef struct pn_page_queue pn_page_queue;

/* The context and the container outlive the queue. */
PN_STATUS pn_page_queue_create(pennon_context *context, pn_container_writer *container,
                               pn_page_options options, pn_page_queue **out, pennon_error *error);
/* Drops what is not written yet. Accepts NULL. */
void pn_page_queue_close(pn_page_queue *queue);

/* Takes the draft, which is {0} afterwards, unless it fails. Waits while the queue is full. */
PN_STATUS pn_page_queue_push(pn_page_queue *queue, uint32_t column, pn_page_draft *draft,
                             pennon_error *error);

/* Writes all pages. The container is then the caller's until the next push. */
PN_STATUS pn_page_queue_drain(pn_page_queue *queue, pennon_error *error);

#endif
