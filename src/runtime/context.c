#include "runtime/context.h"

#include <pthread.h>

#include "base/limits.h"
#include "runtime/parallel.h"

enum {
    MOST_THREADS = 1024,
    DEFAULT_MEMORY = 96 << 20,
    DEFAULT_MEMORY_PER_THREAD = 12 << 20,
    DEFAULT_CACHE = 128 << 20,
};
#define DEFAULT_INDEX_CACHE ((size_t)2 << 30)

static pthread_mutex_t registry_lock = PTHREAD_MUTEX_INITIALIZER;
static pennon_context *all_contexts;
static pennon_context *default_context;
static atomic_uint_fast64_t fork_generation;

/* Every lock is taken around fork(), so that the child finds none held by a thread that it lacks.
 */
static void before_fork(void) {
    pthread_mutex_lock(&registry_lock);
    for (pennon_context *context = all_contexts; context; context = context->next) {
        pn_pool_lock(context->pool);
        pn_pool_lock(context->waiting_pool);
        pn_cache_lock(context->cache);
        pn_cache_lock(context->index_cache);
        pn_memory_lock(context->memory);
    }
}

static void after_fork(void) {
    for (pennon_context *context = all_contexts; context; context = context->next) {
        pn_memory_unlock(context->memory);
        pn_cache_unlock(context->index_cache);
        pn_cache_unlock(context->cache);
        pn_pool_unlock(context->waiting_pool);
        pn_pool_unlock(context->pool);
    }
    pthread_mutex_unlock(&registry_lock);
}

static void after_fork_in_child(void) {
    fork_generation++;
    for (pennon_context *context = all_contexts; context; context = context->next) {
        pn_pool_reset_in_child(context->pool);
        pn_pool_reset_in_child(context->waiting_pool);
        context->bytes_ahead = context->bytes_promised = context->bytes_fetched =
            context->prefetching_scans = 0;
        context->pipelines = NULL;
        pthread_mutex_init(&context->pipelines_lock, NULL);
    }
    after_fork();
}

/* An allocation has failed, perhaps under any of the locks, so none is waited for. */
static bool give_way(size_t bytes) {
    if (pthread_mutex_trylock(&registry_lock) != 0) return false;
    size_t freed = 0;
    for (pennon_context *context = all_contexts; context; context = context->next)
        freed += pn_memory_give_way(context->memory) +
                 pn_cache_give_way(context->index_cache, bytes) +
                 pn_cache_give_way(context->cache, bytes);
    pthread_mutex_unlock(&registry_lock);
    return freed != 0;
}

static void set_hooks(void) {
    pthread_atfork(before_fork, after_fork, after_fork_in_child);
    pn_on_shortage(give_way);
}

static void lock_registry(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_hooks);
    pthread_mutex_lock(&registry_lock);
}

uint64_t pn_fork_generation(void) { return fork_generation; }

static pennon_status apply_disk_cache(pennon_context *context,
                                      const pennon_context_options *options, pennon_error *error) {
    pn_disk_cache *cache = context->disk_cache;
    if (!options->disk_cache) {
        if (!options->disk_cache_bytes) return PENNON_OK;
        if (!cache) return pn_invalid(error, "a size is given for the disk cache, but no folder");
        pn_disk_cache_set_limit(cache, options->disk_cache_bytes);
        return PENNON_OK;
    }
    if (*options->disk_cache) {
        PN_TRY(pn_disk_cache_open(options->disk_cache, options->disk_cache_bytes,
                                  context->last_disk_cache, &context->last_disk_cache, error));
    }
    context->disk_cache = *options->disk_cache ? context->last_disk_cache : NULL;
    return PENNON_OK;
}

/* Called with the registry's lock. */
static pennon_status apply(pennon_context *context, const pennon_context_options *options,
                           pennon_error *error) {
    PN_TRY(apply_disk_cache(context, options, error));
    if (options->threads) {
        context->threads = options->threads;
        pn_pool_set_limit(context->pool, options->threads - 1);
    }
    if (options->memory_bytes) {
        context->memory_bytes = options->memory_bytes;
        pn_memory_set_limit(context->memory, options->memory_bytes);
    }
    if (options->cache_bytes) {
        pn_cache_set_limit(context->cache, options->cache_bytes);
        pn_cache_set_limit(context->index_cache, options->cache_bytes);
    }
    return PENNON_OK;
}

static void destroy(pennon_context *context) {
    pn_pool_destroy(context->pool);
    pn_pool_destroy(context->waiting_pool);
    if (context->grants) context->release_grants(context->grants);
    pn_cache_destroy(context->cache);
    pn_cache_destroy(context->index_cache);
    pn_disk_cache_close(context->last_disk_cache);
    pn_memory_release(context->memory);
    pthread_mutex_destroy(&context->pipelines_lock);
    pn_free(context);
}

/* Together the defaults take less than half of the memory that the process may use. */
static pennon_status apply_with_defaults(pennon_context *context, pennon_context_options options,
                                         pennon_error *error) {
    const pn_limits limits = pn_limits_find();
    if (!options.threads) options.threads = pn_min(limits.cores, MOST_THREADS);
    if (!options.memory_bytes)
        options.memory_bytes =
            pn_min(pn_max(DEFAULT_MEMORY, options.threads * DEFAULT_MEMORY_PER_THREAD),
                   pn_max(limits.memory / 8, 1));
    pn_cache_set_limit(context->cache, pn_min(DEFAULT_CACHE, limits.memory / 16));
    pn_cache_set_limit(context->index_cache, pn_min(DEFAULT_INDEX_CACHE, limits.memory / 4));
    pn_pool_set_limit(context->waiting_pool, PN_MOST_WAITING_THREADS);
    return apply(context, &options, error);
}

/* Called with the registry's lock. */
static pennon_status create(const pennon_context_options *options, pennon_context **out,
                            pennon_error *error) {
    pennon_context *context = pn_calloc(1, sizeof *context);
    if (!context) return pn_out_of_memory(error);
    context->refs = 1;
    pthread_mutex_init(&context->pipelines_lock, NULL);
    context->pool = pn_pool_create();
    context->waiting_pool = pn_pool_create();
    context->memory = pn_memory_create(options->allocator);
    context->cache = pn_cache_create();
    context->index_cache = pn_cache_create();
    const bool is_whole = context->pool && context->waiting_pool && context->memory &&
                          context->cache && context->index_cache;
    pennon_status status =
        is_whole ? apply_with_defaults(context, *options, error) : pn_out_of_memory(error);
    if (status != PENNON_OK) {
        destroy(context);
        return status;
    }
    context->next = all_contexts;
    *out = all_contexts = context;
    return PENNON_OK;
}

static pennon_status read_options(const pennon_context_options *given,
                                  pennon_context_options *options, pennon_error *error) {
    PN_TRY(pn_options_read(given, options, sizeof *options, error));
    if (options->threads > MOST_THREADS)
        return pn_invalid(error, "threads is %" PRIu64 "; the most is %d", options->threads,
                          MOST_THREADS);
    if (options->allocator && (!options->allocator->allocate || !options->allocator->release))
        return pn_invalid(error, "an allocator needs both allocate and release");
    return PENNON_OK;
}

pennon_status pennon_context_create(const pennon_context_options *options, pennon_context **out,
                                    pennon_error *error) {
    *out = NULL;
    pennon_context_options checked;
    PN_TRY(read_options(options, &checked, error));
    lock_registry();
    pennon_status status = create(&checked, out, error);
    pthread_mutex_unlock(&registry_lock);
    return status;
}

void pennon_context_close(pennon_context *context) {
    if (!context || !pn_refs_drop(&context->refs)) return;
    pn_memory_set_limit(context->memory, 0); /* batches may keep it, but nothing will reuse them */
    lock_registry();
    pennon_context **link = &all_contexts;
    while (*link != context) link = &(*link)->next;
    *link = context->next;
    pthread_mutex_unlock(&registry_lock);
    destroy(context);
}

void pennon_context_trim(pennon_context *context) {
    if (!context) return;
    pn_cache_clear(context->cache);
    pn_cache_clear(context->index_cache);
    pn_memory_set_limit(context->memory, 0);
    pn_memory_set_limit(context->memory, context->memory_bytes);
}

pennon_status pn_context_acquire(pennon_context *given, pennon_context **out, pennon_error *error) {
    *out = given;
    if (!given) {
        lock_registry();
        pennon_status status = default_context
                                   ? PENNON_OK
                                   : create(&(pennon_context_options){0}, &default_context, error);
        *out = default_context;
        pthread_mutex_unlock(&registry_lock);
        PN_TRY(status);
    }
    pn_refs_add(&(*out)->refs);
    return PENNON_OK;
}

pennon_status pennon_configure(const pennon_context_options *options, pennon_error *error) {
    pennon_context_options checked;
    PN_TRY(read_options(options, &checked, error));
    if (checked.allocator)
        return pn_invalid(error, "the default context keeps its allocator; create a context");
    pennon_context *context;
    PN_TRY(pn_context_acquire(NULL, &context, error));
    lock_registry();
    pennon_status status = apply(context, &checked, error);
    pthread_mutex_unlock(&registry_lock);
    pennon_context_close(context);
    return status;
}
