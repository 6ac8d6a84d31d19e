#include "runtime/pool.h"

#include <pthread.h>
#include <signal.h>

#include "base/alloc.h"
#include "runtime/cancel_scope.h"

/* Enough for the deepest filter and schema that we accept, whatever the host's default is. */
enum { STACK_SIZE = 8 << 20 };

struct pn_pool {
    pthread_mutex_t lock;
    pthread_cond_t job_waiting;
    pthread_cond_t turn_ended;
    pn_job *first, *last;
    size_t waiting_count;
    pthread_t *threads;
    size_t thread_count;
    size_t running_count;
    size_t limit;
    bool closing;
};

static _Thread_local bool is_pool_thread;

bool pn_is_pool_thread(void) { return is_pool_thread; }

static void enqueue(pn_pool *pool, pn_job *job) {
    job->waiting = true;
    job->next = NULL;
    *(pool->last ? &pool->last->next : &pool->first) = job;
    pool->last = job;
    pool->waiting_count++;
}

static void dequeue(pn_pool *pool, pn_job *job) {
    pn_job *before = NULL;
    for (pn_job *other = pool->first; other != job; other = other->next) before = other;
    *(before ? &before->next : &pool->first) = job->next;
    if (pool->last == job) pool->last = before;
    job->waiting = false;
    pool->waiting_count--;
}

static void run_turn(pn_pool *pool, pn_job *job) {
    dequeue(pool, job);
    job->running = true;
    job->wanted_again = false;
    pool->running_count++;
    pn_cancel_scope_swap(job->cancel_scope);
    pn_pool_unlock(pool);
    bool again = job->run(job);
    pn_pool_lock(pool);
    pool->running_count--;
    job->running = false;
    if (again || job->wanted_again) enqueue(pool, job);
    pthread_cond_broadcast(&pool->turn_ended);
}

static void *work(void *argument) {
    pn_pool *pool = argument;
    is_pool_thread = true;
    pn_pool_lock(pool);
    while (!pool->closing) {
        if (pool->first && pool->running_count < pool->limit) {
            run_turn(pool, pool->first);
        } else {
            pthread_cond_wait(&pool->job_waiting, &pool->lock);
        }
    }
    pn_pool_unlock(pool);
    return NULL;
}

/* The thread takes no signals from outside: those are for the host's own threads. */
static void start_thread(pn_pool *pool) {
    pthread_t *threads = pn_realloc(pool->threads, (pool->thread_count + 1) * sizeof *threads);
    if (!threads) return;
    pool->threads = threads;

    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0) return;
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    if (pthread_create(&threads[pool->thread_count], &attributes, work, pool) == 0)
        pool->thread_count++;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
}

static void init_waiting(pn_pool *pool) {
    pthread_cond_init(&pool->job_waiting, NULL);
    pthread_cond_init(&pool->turn_ended, NULL);
}

pn_pool *pn_pool_create(void) {
    pn_pool *pool = pn_calloc(1, sizeof *pool);
    if (!pool) return NULL;
    pthread_mutex_init(&pool->lock, NULL);
    init_waiting(pool);
    return pool;
}

void pn_pool_destroy(pn_pool *pool) {
    if (!pool) return;
    pn_pool_lock(pool);
    pool->closing = true;
    pthread_cond_broadcast(&pool->job_waiting);
    pn_pool_unlock(pool);
    for (size_t i = 0; i < pool->thread_count; i++) pthread_join(pool->threads[i], NULL);
    pthread_cond_destroy(&pool->job_waiting);
    pthread_cond_destroy(&pool->turn_ended);
    pthread_mutex_destroy(&pool->lock);
    pn_free(pool->threads);
    pn_free(pool);
}

void pn_pool_set_limit(pn_pool *pool, size_t threads) {
    pn_pool_lock(pool);
    pool->limit = threads;
    pthread_cond_broadcast(&pool->job_waiting);
    pn_pool_unlock(pool);
}

void pn_pool_submit(pn_pool *pool, pn_job *job) {
    pn_pool_lock(pool);
    bool is_new = !job->running && !job->waiting;
    job->wanted_again = job->running;
    job->cancel_scope = pn_cancel_scope_current();
    if (is_new) {
        enqueue(pool, job);
        size_t wanted = pn_min(pool->running_count + pool->waiting_count, pool->limit);
        if (pool->thread_count < wanted) start_thread(pool);
    }
    pn_pool_unlock(pool);
    if (is_new) pthread_cond_signal(&pool->job_waiting);
}

void pn_pool_withdraw(pn_pool *pool, pn_job *job) {
    pn_pool_lock(pool);
    while (job->running) pn_wait(&pool->turn_ended, &pool->lock);
    if (job->waiting) dequeue(pool, job);
    pn_pool_unlock(pool);
}

void pn_pool_lock(pn_pool *pool) { pthread_mutex_lock(&pool->lock); }

void pn_pool_unlock(pn_pool *pool) { pthread_mutex_unlock(&pool->lock); }

void pn_pool_reset_in_child(pn_pool *pool) {
    pool->first = pool->last = NULL;
    pool->waiting_count = pool->running_count = pool->thread_count = 0;
    init_waiting(pool);
}
