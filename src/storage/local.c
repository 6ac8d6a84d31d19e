/* The local file system. Files are read with pread(), so that one that shrinks is an error instead
 * of a SIGBUS. */
#include "storage/local.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "storage/backend.h"

/* Copying this much from the page cache costs about as much as one more system call. */
enum { GAP = 4096 };

typedef struct local_file {
    pn_object base;
    int descriptor;
} local_file;

bool pn_errno_is_missing(int code) {
    return code == ENOENT || code == ENOTDIR || code == ENAMETOOLONG;
}

static pennon_status not_a_file(pennon_error *error) {
    return pn_fail(error, PENNON_STORAGE, "not a regular file");
}

pennon_status pn_errno_fail(int code, pennon_error *error) {
    if (pn_errno_is_missing(code)) return pn_not_found(error, "no such file");
    if (code == ENOMEM) return pn_out_of_memory(error);
    if (code == EISDIR || code == ESPIPE || code == ENXIO) return not_a_file(error);
    char text[128] = "";
#if defined(__GLIBC__)
    const char *reason = strerror_r(code, text, sizeof text);
#else
    const char *reason = strerror_r(code, text, sizeof text) == 0 ? text : "unknown error";
#endif
    return pn_fail(error, PENNON_STORAGE, "%s%s", reason,
                   code == EMFILE ? "; raise the limit (ulimit -n), or use fewer threads" : "");
}

static void close_file(pn_object *object) {
    close(((local_file *)object)->descriptor);
    pn_free(object);
}

static pennon_status measure(local_file *file, pennon_error *error) {
    struct stat facts;
    if (fstat(file->descriptor, &facts) != 0) return pn_errno_fail(errno, error);
    if (!S_ISREG(facts.st_mode)) return not_a_file(error);
    file->base.size = (uint64_t)facts.st_size;
    return PENNON_OK;
}

static pennon_status open_file(pn_store *store, const char *path, uint64_t size,
                               pn_traffic *traffic, pn_object **out, pennon_error *error) {
    (void)store, (void)traffic;
    int descriptor;
    do { /* without O_NONBLOCK, opening a FIFO would wait for a writer */
        descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    } while (descriptor < 0 && errno == EINTR);
    if (descriptor < 0) return pn_errno_fail(errno, error);

    local_file *file = pn_malloc(sizeof *file);
    if (!file) {
        close(descriptor);
        return pn_out_of_memory(error);
    }
    *file = (local_file){.base.size = size, .descriptor = descriptor};
    pennon_status status = size ? PENNON_OK : measure(file, error);
    if (status == PENNON_OK) {
        *out = &file->base;
    } else {
        close_file(&file->base);
    }
    return status;
}

static pennon_status read_range(const local_file *file, pn_read range, pennon_error *error) {
    for (size_t done = 0; done < range.size;) {
        ssize_t got = pread(file->descriptor, (uint8_t *)range.into + done, range.size - done,
                            (off_t)(range.offset + done));
        if (got < 0 && errno != EINTR) return pn_errno_fail(errno, error);
        if (got == 0)
            return pn_corrupt(error, "the file is cut short; it should have %" PRIu64 " bytes",
                              file->base.size);
        if (got > 0) done += (size_t)got;
    }
    return PENNON_OK;
}

/* Whether a few ranges follow each other, and one system call has filled them all. */
static bool read_together(const local_file *file, const pn_read *reads, size_t count) {
    struct iovec parts[4];
    if (count < 2 || count > PN_COUNT(parts)) return false;
    size_t size = 0;
    for (size_t i = 0; i < count; size += reads[i++].size) {
        if (reads[i].offset != reads->offset + size) return false;
        parts[i] = (struct iovec){reads[i].into, reads[i].size};
    }
    return preadv(file->descriptor, parts, (int)count, (off_t)reads->offset) == (ssize_t)size;
}

static pennon_status read_ranges(pn_object *object, const pn_read *reads, size_t count,
                                 pennon_error *error) {
    if (read_together((local_file *)object, reads, count)) return PENNON_OK;
    for (size_t i = 0; i < count; i++) PN_TRY(read_range((local_file *)object, reads[i], error));
    return PENNON_OK;
}

static pennon_status visit_entries(DIR *entries, pn_visit_fn visit, void *user,
                                   pennon_error *error) {
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(entries);
        if (!entry) return errno ? pn_errno_fail(errno, error) : PENNON_OK;
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            PN_TRY(visit(user, entry->d_name, error));
    }
}

static pennon_status list(pn_store *store, const char *directory, pn_visit_fn visit, void *user,
                          const bool *has_enough, pennon_error *error) {
    (void)store, (void)has_enough;
    DIR *entries = opendir(directory);
    if (!entries) return pn_errno_is_missing(errno) ? PENNON_OK : pn_errno_fail(errno, error);
    pennon_status status = visit_entries(entries, visit, user, error);
    closedir(entries);
    return status;
}

static pennon_status changed(pn_store *store, const char *path, int64_t *out_ns,
                             pennon_error *error) {
    (void)store;
    struct stat facts;
    if (stat(path, &facts) != 0) return pn_errno_fail(errno, error);
    *out_ns = (int64_t)facts.st_ctim.tv_sec * 1000000000 + facts.st_ctim.tv_nsec;
    return PENNON_OK;
}

const pn_backend pn_local_backend = {
    .gap = GAP,
    .open = open_file,
    .close = close_file,
    .read_ranges = read_ranges,
    .list = list,
    .changed = changed,
};
