#include "file/page_queue.h"

#include "runtime/cancel_scope.h"
#include "runtime/context.h"

/* Less work than this is not worth waking a thread for. */
enum { WAKING_BYTES = 128 << 10 };

/* What keeps a thread busy while the others write, or the caller fetches its next batch. */
enum { PAGES_PER_THREAD = 4, LEAST_BYTES_PER_THREAD = 1 << 20, MOST_BYTES_PER_THREAD = 12 << 20 };

typedef struct task {
    struct task *next;
    uint32_t column;
    size_t bytes; /* of its draft, and then of its page */
    bool is_encoded;
    pn_page_draft draft;
    pn_encoded_page page;
} task;

typedef struct worker {
    pn_job job;
    pn_page_queue *queue;
    bool is_busy;
    pn_encoder encoder;
} worker;

struct pn_page_queue {
    pn_pool *pool;
    pn_container_writer *container;
    pn_page_options options;
    size_t most_bytes, bytes_per_thread;
    atomic_bool is_stopped;
    pn_cancel_scope scope; /* of the pool's threads, which outlast the caller's calls */

    pthread_mutex_t lock; /* guards what follows, and each worker's is_busy */
    pthread_cond_t changed;
    task *first, *last, *unclaimed; /* the first that nobody has begun to encode */
    size_t bytes, unclaimed_bytes;
    bool is_writing;
    pennon_error failure; /* its status is PENNON_OK until something fails */

    size_t worker_count;
    worker workers[]; /* the first is the caller */
};

static void destroy_task(task *done) {
    pn_page_draft_release(&done->draft);
    pn_encoded_page_release(&done->page);
    pn_free(done);
}

static void fail(pn_page_queue *queue, const pennon_error *error) {
    if (queue->failure.status == PENNON_OK) queue->failure = *error;
    queue->is_stopped = true;
}

/* Readers load the other buffers of a mini-block page before its chunks, in one request. Some need
 * the parts of a request to ascend. */
static size_t buffer_at(const pn_encoded_page *page, size_t place) {
    if (!page->is_mini_block || place < PN_CHUNKS_BUFFER) return place;
    return place + 1 < page->buffer_count ? place + 1 : PN_CHUNKS_BUFFER;
}

static pennon_status write_page(pn_container_writer *container, const task *next,
                                pennon_error *error) {
    const pn_encoded_page *page = &next->page;
    pn_extent extents[PN_MOST_PAGE_BUFFERS];
    for (size_t place = 0; place < page->buffer_count; place++) {
        const size_t i = buffer_at(page, place);
        const pn_bytes content = pn_buffer_bytes(&page->buffers[i]);
        PN_TRY(pn_container_write_buffer(container, &content, 1, &extents[i], error));
    }
    return pn_container_add_page(container, next->column, page->rows,
                                 pn_buffer_bytes(&page->layout.bytes), extents, page->buffer_count,
                                 error);
}

/* This and the next two are called with the lock, which they drop while they work. */
static void write_first(pn_page_queue *queue) {
    task *next = queue->first;
    queue->first = next->next;
    queue->is_writing = true;
    pthread_mutex_unlock(&queue->lock);
    pennon_error error;
    const size_t bytes = next->bytes;
    const pennon_status status = write_page(queue->container, next, &error);
    destroy_task(next);
    pthread_mutex_lock(&queue->lock);
    queue->is_writing = false;
    queue->bytes -= bytes;
    if (status != PENNON_OK) fail(queue, &error);
}

static void encode_next(pn_page_queue *queue, pn_encoder *encoder) {
    task *next = queue->unclaimed;
    queue->unclaimed = next->next;
    queue->unclaimed_bytes -= next->bytes;
    pthread_mutex_unlock(&queue->lock);
    pennon_error error;
    const pennon_status status =
        pn_page_encode(encoder, queue->options, &next->draft, &next->page, &error);
    size_t bytes = sizeof *next;
    for (size_t i = 0; i < next->page.buffer_count; i++) bytes += next->page.buffers[i].size;
    pthread_mutex_lock(&queue->lock);
    queue->bytes = queue->bytes - next->bytes + bytes;
    next->bytes = bytes;
    next->is_encoded = true;
    if (status != PENNON_OK) fail(queue, &error);
}

/* False if there was nothing to do. */
static bool work_once(pn_page_queue *queue, worker *self) {
    if (queue->is_stopped) return false;
    if (queue->first && queue->first->is_encoded && !queue->is_writing) {
        write_first(queue);
    } else if (queue->unclaimed) {
        encode_next(queue, &self->encoder);
    } else {
        return false;
    }
    pthread_cond_signal(&queue->changed);
    return true;
}

static bool run_worker(pn_job *job) {
    worker *self = (worker *)job;
    pthread_mutex_lock(&self->queue->lock);
    const bool has_worked = self->is_busy = work_once(self->queue, self);
    pthread_mutex_unlock(&self->queue->lock);
    return has_worked;
}

pennon_status pn_page_queue_create(pennon_context *context, pn_container_writer *container,
                                   pn_page_options options, pn_page_queue **out,
                                   pennon_error *error) {
    const size_t threads = pn_max(context->threads, 1);
    pn_page_queue *queue = *out = pn_calloc(1, sizeof *queue + threads * sizeof(worker));
    if (!queue) return pn_out_of_memory(error);
    queue->pool = context->pool;
    queue->container = container;
    queue->options = options;
    /* A page that is being encoded takes about twice its draft. */
    queue->most_bytes = context->memory_bytes / 4;
    queue->bytes_per_thread = LEAST_BYTES_PER_THREAD;
    queue->scope.cancelled = &queue->is_stopped;
    pthread_mutex_init(&queue->lock, NULL);
    pthread_cond_init(&queue->changed, NULL);
    queue->worker_count = threads;
    for (size_t i = 0; i < threads; i++) {
        queue->workers[i] = (worker){.job.run = run_worker, .queue = queue};
        pn_encoder_init(&queue->workers[i].encoder, context->memory);
    }
    return PENNON_OK;
}

void pn_page_queue_close(pn_page_queue *queue) {
    if (!queue) return;
    queue->is_stopped = true;
    for (size_t i = 0; i < queue->worker_count; i++) {
        pn_pool_withdraw(queue->pool, &queue->workers[i].job);
        pn_encoder_release(&queue->workers[i].encoder);
    }
    for (task *next = queue->first, *after; next; next = after) {
        after = next->next;
        destroy_task(next);
    }
    pthread_cond_destroy(&queue->changed);
    pthread_mutex_destroy(&queue->lock);
    pn_free(queue);
}

/* Works, or waits for those who do, until the queue holds no more than `bytes`. */
static pennon_status shrink_to(pn_page_queue *queue, size_t bytes, pennon_error *error) {
    for (bool is_done = false; !is_done;) {
        PN_TRY(pn_cancel_scope_check(error));
        pthread_mutex_lock(&queue->lock);
        is_done = queue->bytes <= bytes || queue->is_stopped;
        if (!is_done && !work_once(queue, &queue->workers[0]))
            pn_wait(&queue->changed, &queue->lock);
        const pennon_status status = queue->failure.status;
        if (status != PENNON_OK && error) *error = queue->failure;
        pthread_mutex_unlock(&queue->lock);
        if (status != PENNON_OK) return status;
    }
    return PENNON_OK;
}

/* Called with the lock. NULL if none is needed, or all are busy. */
static worker *claim_idle_worker(pn_page_queue *queue) {
    for (size_t i = 1; queue->unclaimed_bytes >= WAKING_BYTES && i < queue->worker_count; i++) {
        if (queue->workers[i].is_busy) continue;
        queue->workers[i].is_busy = true;
        return &queue->workers[i];
    }
    return NULL;
}

pennon_status pn_page_queue_push(pn_page_queue *queue, uint32_t column, pn_page_draft *draft,
                                 pennon_error *error) {
    task *added = pn_malloc(sizeof *added);
    if (!added) return pn_out_of_memory(error);
    *added = (task){
        .column = column, .bytes = pn_page_draft_bytes(draft) + sizeof *added, .draft = *draft};
    *draft = (pn_page_draft){0};
    queue->bytes_per_thread = pn_max(
        queue->bytes_per_thread, pn_min(added->bytes * PAGES_PER_THREAD, MOST_BYTES_PER_THREAD));

    pthread_mutex_lock(&queue->lock);
    *(queue->first ? &queue->last->next : &queue->first) = added;
    queue->last = added;
    if (!queue->unclaimed) queue->unclaimed = added;
    queue->bytes += added->bytes;
    queue->unclaimed_bytes += added->bytes;
    worker *idle = claim_idle_worker(queue);
    pthread_mutex_unlock(&queue->lock);
    if (idle) {
        const pn_cancel_scope *callers = pn_cancel_scope_swap(&queue->scope);
        pn_pool_submit(queue->pool, &idle->job);
        pn_cancel_scope_swap(callers);
    }
    const size_t useful = (queue->worker_count - 1) * queue->bytes_per_thread;
    return shrink_to(queue, pn_min(queue->most_bytes, useful), error);
}

pennon_status pn_page_queue_drain(pn_page_queue *queue, pennon_error *error) {
    return shrink_to(queue, 0, error);
}
