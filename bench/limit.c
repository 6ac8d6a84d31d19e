/* The least that a read could cost: pread its bytes, and write as many bytes as it returns, on all
 * cores and through buffers that stay in cache. limit.py compiles this and calls it. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { EXTENTS_IN_A_TURN = 16 };

typedef struct extent {
    int64_t file; /* negative: fill `size` bytes instead of reading them */
    int64_t offset;
    int64_t size; /* at most that of a buffer */
} extent;

/* `buffers` holds one of `buffer_size` bytes for each thread. Returns 0 or an errno. */
int run_limit(const char *const *paths, const extent *extents, size_t extent_count, char *buffers,
              size_t buffer_size, size_t threads);

typedef struct job {
    const char *const *paths;
    const extent *extents;
    size_t extent_count;
    atomic_size_t next;
    atomic_int failure; /* an errno */
} job;

typedef struct worker {
    job *job;
    char *buffer;
    pthread_t thread;
    int64_t file; /* the one that `descriptor` has open */
    int descriptor;
} worker;

static int transfer(worker *self, extent piece) {
    if (piece.file < 0) {
        memset(self->buffer, 1, (size_t)piece.size);
        return 0;
    }
    if (piece.file != self->file) {
        if (self->descriptor >= 0) close(self->descriptor);
        self->file = piece.file;
        self->descriptor = open(self->job->paths[piece.file], O_RDONLY);
        if (self->descriptor < 0) return errno;
    }
    ssize_t size = pread(self->descriptor, self->buffer, (size_t)piece.size, piece.offset);
    return size == piece.size ? 0 : size < 0 ? errno : EIO;
}

static void *work(void *argument) {
    worker *self = argument;
    job *all = self->job;
    size_t first;
    while ((first = atomic_fetch_add(&all->next, EXTENTS_IN_A_TURN)) < all->extent_count) {
        for (size_t i = first; i < first + EXTENTS_IN_A_TURN && i < all->extent_count; i++) {
            int failure = transfer(self, all->extents[i]);
            if (failure) all->failure = failure;
        }
    }
    if (self->descriptor >= 0) close(self->descriptor);
    return NULL;
}

int run_limit(const char *const *paths, const extent *extents, size_t extent_count, char *buffers,
              size_t buffer_size, size_t threads) {
    job all = {.paths = paths, .extents = extents, .extent_count = extent_count};
    worker *workers = calloc(threads, sizeof *workers);
    if (!workers) return ENOMEM;
    for (size_t i = 0; i < threads; i++)
        workers[i] = (worker){&all, buffers + i * buffer_size, .file = -1, .descriptor = -1};

    size_t started = 1; /* the caller is the first */
    for (; started < threads; started++) {
        int failure = pthread_create(&workers[started].thread, NULL, work, &workers[started]);
        if (!failure) continue;
        all.failure = failure;
        break;
    }
    work(&workers[0]);
    for (size_t i = 1; i < started; i++) pthread_join(workers[i].thread, NULL);
    free(workers);
    return all.failure;
}
