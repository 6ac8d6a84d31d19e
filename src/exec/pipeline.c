/* Tasks are numbered as they are cut, and live in a ring:
 *
 *   delivered <= claimed <= cut <= delivered + slot_count
 *
 * One task is cut ahead of the claims, which tells whether another thread is worth waking. */
#include "exec/pipeline.h"

#include <pthread.h>

#include "base/cpu.h"

enum { SLOTS_PER_THREAD = 4, CACHE_LINE = 64 };
/* A reader has paused if it has been away this long, and this many times as long as the one that
 * wants its memory was. Readers of like speed thus leave each other alone. */
enum { PAUSE_NS = 10 * 1000 * 1000, PAUSE_FACTOR = 8 };

typedef struct slot {
    size_t bytes; /* estimated when cut; charged to the context from the claim to the delivery */
    bool is_done;
} slot;

typedef struct helper {
    pn_job job;
    pn_pipeline *pipeline;
    size_t worker;
    bool is_active; /* submitted, and has not yet found itself without work */
} helper;

/* A call of pn_pipeline_share(). It is listed while it has items to give out. */
typedef struct shared_loop {
    pn_share_fn run;
    void *user;
    size_t count, next, running;
    size_t failed; /* the first item that did, or SIZE_MAX */
    pennon_error failure;
    struct shared_loop *later;
} shared_loop;

struct pn_pipeline {
    pn_run *run;
    const pn_pipeline_ops *ops;
    void *owner;
    pn_arena arena;
    size_t slot_count, task_stride, worker_stride;
    slot *slots;
    uint8_t *tasks, *workers;
    helper *helpers; /* run->threads - 1 */
    bool has_helpers;
    uint64_t fork_generation; /* from when the first helper was woken */
    bool is_listed;           /* among the context's pipelines, whose lock guards the next member */
    pn_pipeline *next_listed;

    pthread_mutex_t lock;
    pthread_cond_t progress; /* what the reader waits for */
    pthread_cond_t item_done;
    uint64_t delivered, claimed, cut;
    size_t running;
    size_t lead; /* the most tasks ahead of the reader; it grows while the reader has to wait */
    shared_loop *loops;
    bool is_lent; /* the task before `delivered` is still with the reader */
    bool is_exhausted;
    bool is_halted;   /* no task starts until the reader asks for one */
    bool is_starved;  /* the budget has kept a thread from working */
    uint64_t left_ns; /* when the reader went away with a task; 0 while it is here */
    uint64_t away_ns; /* how long it stayed the last time */
    uint64_t failed;  /* the first task that did, or UINT64_MAX */
    pennon_error failure;
};

static void *task_at(const pn_pipeline *pipeline, uint64_t number) {
    return pipeline->tasks + number % pipeline->slot_count * pipeline->task_stride;
}

static slot *slot_at(const pn_pipeline *pipeline, uint64_t number) {
    return &pipeline->slots[number % pipeline->slot_count];
}

void *pn_pipeline_worker(pn_pipeline *pipeline, size_t index) {
    return pipeline->workers + index * pipeline->worker_stride;
}

static void cut_ahead(pn_pipeline *pipeline) {
    uint64_t in_use = pipeline->cut - pipeline->delivered + pipeline->is_lent;
    if (pipeline->cut > pipeline->claimed || pipeline->is_exhausted ||
        in_use == pipeline->slot_count)
        return;
    slot *next = slot_at(pipeline, pipeline->cut);
    *next = (slot){0};
    void *task = memset(task_at(pipeline, pipeline->cut), 0, pipeline->task_stride);
    pipeline->is_exhausted = !pipeline->ops->cut(pipeline->owner, task, &next->bytes);
    pipeline->cut += !pipeline->is_exhausted;
}

/* All that the context's reads hold counts. But a quarter of the budget is always there for tasks,
 * or a join whose state fills it would run on one thread. */
static bool fits_budget(const pennon_context *context, size_t bytes) {
    enum { WITH_READER = 2 }; /* it has one result while it asks for the next */
    const size_t ahead = context->bytes_ahead, budget = context->memory_bytes;
    const size_t held = pn_memory_in_use(context->memory) + context->bytes_promised;
    return pn_within(pn_max(held, ahead), pn_times(bytes, 1 + WITH_READER), budget) ||
           pn_within(ahead, bytes, budget / 4);
}

/* The task that the reader needs next is always allowed, so every read makes progress. */
static bool can_claim(pn_pipeline *pipeline) {
    if (pipeline->is_halted || pipeline->failed != UINT64_MAX || pipeline->run->cancelled)
        return false;
    cut_ahead(pipeline);
    const uint64_t ahead = pipeline->claimed - pipeline->delivered;
    if (pipeline->claimed == pipeline->cut) return false;
    if (ahead == 0 && !pipeline->is_lent) return true;
    if (ahead >= pipeline->lead) return false;
    if (fits_budget(pipeline->run->context, slot_at(pipeline, pipeline->claimed)->bytes))
        return true;
    pipeline->is_starved |= ahead < pipeline->run->threads;
    return false;
}

/* Wakes one helper if there is work for it. It wakes the next in turn. */
static void unlock_and_recruit(pn_pipeline *pipeline) {
    helper *idle = NULL;
    for (size_t i = 0; !idle && i + 1 < pipeline->run->threads; i++) {
        if (!pipeline->helpers[i].is_active) idle = &pipeline->helpers[i];
    }
    if (idle && (pipeline->loops || can_claim(pipeline))) {
        if (!pipeline->has_helpers) {
            pipeline->fork_generation = pn_fork_generation();
            pipeline->has_helpers = true;
        }
        idle->is_active = true;
        pn_pool_submit(pipeline->run->context->pool, &idle->job);
    }
    pthread_mutex_unlock(&pipeline->lock);
}

/* Called with the lock, which it drops while the task runs. */
static void claim_and_run(pn_pipeline *pipeline, void *worker) {
    pennon_context *context = pipeline->run->context;
    const pn_pipeline_ops *ops = pipeline->ops;
    uint64_t number = pipeline->claimed++;
    slot *mine = slot_at(pipeline, number);
    void *task = task_at(pipeline, number);
    pipeline->running++;
    context->bytes_ahead += mine->bytes;
    context->bytes_promised += mine->bytes;
    unlock_and_recruit(pipeline);

    pennon_error error;
    pennon_status status = ops->run(pipeline->owner, worker, task, &error);
    size_t bytes = ops->weigh ? ops->weigh(task) : mine->bytes;

    pthread_mutex_lock(&pipeline->lock);
    pipeline->running--;
    context->bytes_promised -= mine->bytes;
    context->bytes_ahead += bytes - mine->bytes;
    *mine = (slot){bytes, true};
    if (status != PENNON_OK && number < pipeline->failed) {
        pipeline->failed = number;
        pipeline->failure = error;
    }
    if (number == pipeline->delivered || pipeline->is_halted)
        pthread_cond_signal(&pipeline->progress);
}

static void unlist_loop(pn_pipeline *pipeline, shared_loop *loop) {
    shared_loop **link = &pipeline->loops;
    while (*link && *link != loop) link = &(*link)->later;
    if (*link) *link = loop->later;
    loop->next = loop->count;
}

/* Likewise. */
static void run_item(pn_pipeline *pipeline, shared_loop *loop, void *worker) {
    const size_t item = loop->next++;
    loop->running++;
    if (loop->next == loop->count) unlist_loop(pipeline, loop);
    unlock_and_recruit(pipeline);
    pennon_error error;
    pennon_status status = loop->run(loop->user, worker, item, &error);
    pthread_mutex_lock(&pipeline->lock);
    if (status != PENNON_OK && item < loop->failed) {
        loop->failed = item;
        loop->failure = error;
        unlist_loop(pipeline, loop);
    }
    if (--loop->running == 0 && loop->next == loop->count)
        pthread_cond_broadcast(&pipeline->item_done);
}

pennon_status pn_pipeline_share(pn_pipeline *pipeline, void *worker, size_t count, pn_share_fn run,
                                void *user, pennon_error *error) {
    if (count == 0) return PENNON_OK;
    shared_loop loop = {run, user, count, .failed = SIZE_MAX};
    pthread_mutex_lock(&pipeline->lock);
    shared_loop **link = &pipeline->loops;
    while (*link) link = &(*link)->later;
    *link = &loop;
    pthread_cond_signal(&pipeline->progress);
    while (loop.next < count) run_item(pipeline, &loop, worker);
    while (loop.running) pn_wait(&pipeline->item_done, &pipeline->lock);
    pthread_mutex_unlock(&pipeline->lock);
    if (loop.failed == SIZE_MAX) return PENNON_OK;
    if (error) *error = loop.failure;
    return loop.failure.status;
}

/* Finishing a task comes before starting one, so that few are held at once. */
static bool work(pn_pipeline *pipeline, size_t worker) {
    if (pipeline->loops) {
        run_item(pipeline, pipeline->loops, pn_pipeline_worker(pipeline, worker));
        return true;
    }
    if (!can_claim(pipeline)) return false;
    claim_and_run(pipeline, pn_pipeline_worker(pipeline, worker));
    return true;
}

static bool help(pn_job *job) {
    helper *self = (helper *)job;
    pn_pipeline *pipeline = self->pipeline;
    pthread_mutex_lock(&pipeline->lock);
    const bool has_worked = self->is_active = work(pipeline, self->worker);
    pthread_mutex_unlock(&pipeline->lock);
    return has_worked;
}

static void release_task(const pn_pipeline *pipeline, uint64_t number) {
    if (pipeline->ops->release_task) pipeline->ops->release_task(task_at(pipeline, number));
}

/* Of the tasks that have not been delivered, none of which is running. */
static void discard(pn_pipeline *pipeline) {
    for (uint64_t number = pipeline->delivered; number < pipeline->cut; number++) {
        if (number < pipeline->claimed)
            pipeline->run->context->bytes_ahead -= slot_at(pipeline, number)->bytes;
        release_task(pipeline, number);
    }
    pipeline->claimed = pipeline->cut = pipeline->delivered;
    pipeline->is_exhausted = false;
    pipeline->is_halted = true;
    pipeline->failed = UINT64_MAX;
}

void pn_pipeline_rewind(pn_pipeline *pipeline) {
    pthread_mutex_lock(&pipeline->lock);
    pipeline->is_halted = true;
    while (pipeline->running) pn_wait(&pipeline->progress, &pipeline->lock);
    pipeline->ops->rewind(pipeline->owner, task_at(pipeline, pipeline->delivered - 1));
    discard(pipeline);
    pthread_mutex_unlock(&pipeline->lock);
}

/* Throws away what has been decoded for readers that have paused. */
static void reclaim(const pn_pipeline *starved) {
    pennon_context *context = starved->run->context;
    const uint64_t pause = pn_max(PAUSE_NS, pn_times(starved->away_ns, PAUSE_FACTOR)),
                   now = pn_clock_ns();
    pthread_mutex_lock(&context->pipelines_lock);
    for (pn_pipeline *other = context->pipelines; other; other = other->next_listed) {
        if (pthread_mutex_trylock(&other->lock) != 0) continue;
        if (other->left_ns && other->left_ns + pause < now && other->running == 0 &&
            other->claimed > other->delivered) {
            other->ops->rewind(other->owner, task_at(other, other->delivered));
            discard(other);
            other->lead = 0;
        }
        pthread_mutex_unlock(&other->lock);
    }
    pthread_mutex_unlock(&context->pipelines_lock);
}

static void set_listed(pn_pipeline *pipeline, bool is_listed) {
    if (pipeline->is_listed == is_listed) return;
    pennon_context *context = pipeline->run->context;
    pthread_mutex_lock(&context->pipelines_lock);
    pn_pipeline **link = &context->pipelines;
    while (!is_listed && *link != pipeline) link = &(*link)->next_listed;
    if (is_listed) pipeline->next_listed = *link;
    *link = is_listed ? pipeline : pipeline->next_listed;
    pipeline->is_listed = is_listed;
    pthread_mutex_unlock(&context->pipelines_lock);
}

/* In a forked child the helpers are gone, perhaps in the middle of a task and with the lock. */
static bool is_orphaned(const pn_pipeline *pipeline) {
    return pipeline->has_helpers && pipeline->fork_generation != pn_fork_generation();
}

static void *deliver_and_unlock(pn_pipeline *pipeline) {
    pipeline->run->context->bytes_ahead -= slot_at(pipeline, pipeline->delivered)->bytes;
    void *task = task_at(pipeline, pipeline->delivered++);
    pipeline->is_lent = true;
    if (pipeline->ops->rewind && pipeline->has_helpers) pipeline->left_ns = pn_clock_ns();
    unlock_and_recruit(pipeline);
    return task;
}

/* Does one step towards the next task, and tells whether that is settled: delivered, failed or past
 * the end. */
static bool advance(pn_pipeline *pipeline, void **task) {
    pthread_mutex_lock(&pipeline->lock);
    if (pipeline->left_ns) pipeline->away_ns = pn_clock_ns() - pipeline->left_ns;
    pipeline->left_ns = 0;
    pipeline->is_lent = pipeline->is_halted = false;
    bool is_settled =
        pipeline->delivered < pipeline->claimed && slot_at(pipeline, pipeline->delivered)->is_done;
    if (is_settled && pipeline->delivered != pipeline->failed) {
        *task = deliver_and_unlock(pipeline);
        return true;
    }
    if (!is_settled) pipeline->lead = pn_min(pipeline->lead + 1, pipeline->slot_count);
    if (!is_settled && !work(pipeline, 0)) {
        if (pipeline->delivered < pipeline->claimed) pn_wait(&pipeline->progress, &pipeline->lock);
        is_settled = pipeline->is_exhausted && pipeline->delivered == pipeline->cut;
    }
    const bool is_starved = pipeline->is_starved;
    pipeline->is_starved = false;
    pthread_mutex_unlock(&pipeline->lock);
    if (is_starved) reclaim(pipeline);
    return is_settled;
}

pennon_status pn_pipeline_next(pn_pipeline *pipeline, void **task, pennon_error *error) {
    *task = NULL;
    if (is_orphaned(pipeline)) return pn_began_before_fork(error);
    if (pipeline->is_lent) release_task(pipeline, pipeline->delivered - 1);
    pennon_status status = PENNON_OK;
    do {
        status = pn_run_check(pipeline->run, error);
    } while (status == PENNON_OK && !advance(pipeline, task));
    if (pipeline->ops->rewind && pipeline->has_helpers) set_listed(pipeline, true);
    if (*task) return PENNON_OK;

    pthread_mutex_lock(&pipeline->lock);
    pipeline->is_lent = false;
    if (status == PENNON_OK && pipeline->delivered == pipeline->failed) {
        status = pipeline->failure.status;
        if (error) *error = pipeline->failure;
    }
    pthread_mutex_unlock(&pipeline->lock);
    return status;
}

pennon_status pn_pipeline_create(pn_run *run, const pn_pipeline_ops *ops, void *owner,
                                 pn_pipeline **out, pennon_error *error) {
    pn_pipeline *pipeline = *out = pn_calloc(1, sizeof *pipeline);
    if (!pipeline) return pn_out_of_memory(error);
    pipeline->run = run;
    pipeline->ops = ops;
    pipeline->owner = owner;
    pipeline->failed = UINT64_MAX;
    pipeline->lead = run->threads;
    pipeline->slot_count = run->threads * SLOTS_PER_THREAD;
    pipeline->task_stride = pn_round_up(ops->task_size, CACHE_LINE);
    pipeline->worker_stride = pn_round_up(ops->worker_size, CACHE_LINE);
    pn_arena *arena = &pipeline->arena;
    pipeline->slots = PN_NEW(arena, slot, pipeline->slot_count);
    pipeline->helpers = PN_NEW(arena, helper, run->threads - 1);
    pipeline->tasks = pn_arena_alloc(arena, pipeline->slot_count, pipeline->task_stride);
    pipeline->workers = pn_arena_alloc(arena, run->threads, pipeline->worker_stride);
    if (!pipeline->slots || !pipeline->helpers || !pipeline->tasks || !pipeline->workers) {
        pn_arena_release(arena);
        pn_free(pipeline);
        *out = NULL;
        return pn_out_of_memory(error);
    }
    for (size_t i = 0; i + 1 < run->threads; i++)
        pipeline->helpers[i] = (helper){.job.run = help, .pipeline = pipeline, .worker = i + 1};
    pthread_mutex_init(&pipeline->lock, NULL);
    pthread_cond_init(&pipeline->progress, NULL);
    pthread_cond_init(&pipeline->item_done, NULL);
    return PENNON_OK;
}

void pn_pipeline_close(pn_pipeline *pipeline) {
    if (!pipeline || is_orphaned(pipeline)) return;
    set_listed(pipeline, false);
    pthread_mutex_lock(&pipeline->lock);
    pipeline->is_halted = true;
    /* A task that is running may still recruit helpers. */
    while (pipeline->running) pn_wait(&pipeline->progress, &pipeline->lock);
    pthread_mutex_unlock(&pipeline->lock);
    for (size_t i = 0; pipeline->has_helpers && i + 1 < pipeline->run->threads; i++)
        pn_pool_withdraw(pipeline->run->context->pool, &pipeline->helpers[i].job);

    discard(pipeline);
    if (pipeline->is_lent) release_task(pipeline, pipeline->delivered - 1);
    for (size_t i = 0; i < pipeline->run->threads; i++)
        pipeline->ops->release_worker(pn_pipeline_worker(pipeline, i));
    pthread_cond_destroy(&pipeline->item_done);
    pthread_cond_destroy(&pipeline->progress);
    pthread_mutex_destroy(&pipeline->lock);
    pn_arena_release(&pipeline->arena);
    pn_free(pipeline);
}
