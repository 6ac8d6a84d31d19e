/* Writing local files. Each goes the same way, so that a power cut leaves it absent or whole:
 *
 *   write DIRECTORY/.tmpRANDOM, sync it, give it its name, sync DIRECTORY
 *
 * The name comes from rename(), or from link() where it must not replace another file.
 *
 * A sync waits for all that the disk has cached, so a waiting thread syncs a large upload again and
 * again while it grows. That thread also takes the last steps once the upload is sealed. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/context.h"
#include "storage/backend.h"
#include "storage/cloud/access.h"
#include "storage/local.h"
#include "storage/location.h"

enum {
    GATHERED_BYTES = 64 << 10, /* smaller appends are joined, to save system calls */
    WRITEBACK_BYTES = 4 << 20,
    SYNCED_BYTES = 8 << 20,
};

typedef struct local_upload {
    pn_upload base;
    pn_arena arena;
    const char *path;
    const char *temporary; /* NULL once there is no such file */
    int descriptor;
    uint64_t written, written_back;
    pn_buffer gathered;

    pn_pool *pool; /* NULL for a file that is put whole */
    pn_job syncer;
    atomic_bool is_sealed;
    /* The syncer's, until it is withdrawn. A failed sync is not reported again by the next. */
    bool is_published;
    pennon_error failure;
} local_upload;

/* To a caller, PENNON_NOT_FOUND would mean a missing table or version. */
static pennon_status write_failure(int code, pennon_error *error) {
    if (!pn_errno_is_missing(code)) return pn_errno_fail(code, error);
    return pn_fail(error, PENNON_STORAGE, "%s",
                   code == ENAMETOOLONG ? "the name is too long"
                                        : "a part of the path has gone, or is no directory");
}

static int open_path(const char *path, int flags) {
    int descriptor;
    do {
        descriptor = open(path, flags | O_CLOEXEC, 0666);
    } while (descriptor < 0 && errno == EINTR);
    return descriptor;
}

static size_t parent_size(const char *path) { return (size_t)(strrchr(path, '/') - path); }

static char *parent_of(pn_arena *arena, const char *path) {
    return pn_arena_copy(arena, path, pn_max(parent_size(path), 1));
}

/* Makes the presence or absence of `path` last. A directory that has gone holds nothing to sync,
 * and some file systems sync none. */
static pennon_status sync_parent(const char *path, pennon_error *error) {
    char directory[PATH_MAX];
    (void)snprintf(directory, sizeof directory, "%.*s/", (int)parent_size(path), path);
    int descriptor = open_path(directory, O_RDONLY | O_DIRECTORY);
    if (descriptor < 0) return pn_errno_is_missing(errno) ? PENNON_OK : write_failure(errno, error);
    int code = fsync(descriptor) == 0 || errno == EINVAL ? 0 : errno;
    close(descriptor);
    return code ? write_failure(code, error) : PENNON_OK;
}

static pennon_status make_parents(pn_arena *arena, const char *path, pennon_error *error) {
    const char *directory = parent_of(arena, path);
    if (!directory) return pn_out_of_memory(error);
    int result = mkdir(directory, 0777);
    if (result != 0 && errno == ENOENT) {
        PN_TRY(make_parents(arena, directory, error));
        result = mkdir(directory, 0777);
    }
    if (result != 0 && errno != EEXIST) return write_failure(errno, error);
    return sync_parent(directory, error);
}

static pennon_status create_temporary(local_upload *self, pennon_error *error) {
    const int flags = O_WRONLY | O_CREAT | O_EXCL;
    const char *temporary;
    PN_TRY(pn_location_temporary(&self->arena, self->path, &temporary, error));
    self->descriptor = open_path(temporary, flags);
    if (self->descriptor < 0 && errno == ENOENT) {
        PN_TRY(make_parents(&self->arena, temporary, error));
        self->descriptor = open_path(temporary, flags);
    }
    if (self->descriptor < 0) return write_failure(errno, error);
    self->temporary = temporary;
    return PENNON_OK;
}

/* The disk starts on each stretch at once, so that little is left for the sync to wait for. */
static pennon_status write_out(local_upload *self, pn_bytes bytes, pennon_error *error) {
    for (size_t done = 0; done < bytes.size;) {
        ssize_t count = pwrite(self->descriptor, bytes.data + done, bytes.size - done,
                               (off_t)(self->written + done));
        if (count < 0 && errno != EINTR) return write_failure(errno, error);
        if (count > 0) done += (size_t)count;
    }
    self->written += bytes.size;
    if (self->written - self->written_back >= WRITEBACK_BYTES) {
        uint64_t end = self->written / WRITEBACK_BYTES * WRITEBACK_BYTES;
        (void)sync_file_range(self->descriptor, (off_t)self->written_back,
                              (off_t)(end - self->written_back), SYNC_FILE_RANGE_WRITE);
        if (self->pool && end / SYNCED_BYTES > self->written_back / SYNCED_BYTES)
            pn_pool_submit(self->pool, &self->syncer);
        self->written_back = end;
    }
    return PENNON_OK;
}

/* NFS may report a failed write as late as close(). */
static pennon_status sync_and_close(local_upload *self, pennon_error *error) {
    if (fsync(self->descriptor) != 0) return write_failure(errno, error);
    int result = close(self->descriptor);
    self->descriptor = -1;
    return result == 0 || errno == EINTR ? PENNON_OK : write_failure(errno, error);
}

static pennon_status publish(local_upload *self, pennon_error *error) {
    if (rename(self->temporary, self->path) != 0) return write_failure(errno, error);
    self->temporary = NULL;
    return sync_parent(self->path, error);
}

static void discard_temporary(local_upload *self) {
    if (self->descriptor >= 0) close(self->descriptor);
    if (self->temporary) (void)unlink(self->temporary);
    self->descriptor = -1;
    self->temporary = NULL;
}

static void release(local_upload *self) {
    discard_temporary(self);
    pn_buffer_release(&self->gathered);
    pn_arena_release(&self->arena);
}

static bool run_syncer(pn_job *job) {
    local_upload *self = (local_upload *)((char *)job - offsetof(local_upload, syncer));
    pennon_error *error = &self->failure;
    if (self->is_published || error->status != PENNON_OK) return false;
    if (self->is_sealed) {
        self->is_published =
            sync_and_close(self, error) == PENNON_OK && publish(self, error) == PENNON_OK;
    } else if (fsync(self->descriptor) != 0) {
        error->status = write_failure(errno, error);
    }
    return false;
}

static pennon_status begin(pn_store *store, const char *path, pn_upload **out,
                           pennon_error *error) {
    local_upload *self = pn_malloc(sizeof *self);
    if (!self) return pn_out_of_memory(error);
    *self = (local_upload){.path = path,
                           .descriptor = -1,
                           .pool = pn_store_access(store)->context->waiting_pool,
                           .syncer.run = run_syncer};
    *out = &self->base;
    return create_temporary(self, error);
}

static pennon_status append(pn_upload *upload, pn_bytes bytes, pennon_error *error) {
    local_upload *self = (local_upload *)upload;
    if (self->gathered.size + bytes.size > GATHERED_BYTES) {
        PN_TRY(write_out(self, pn_buffer_bytes(&self->gathered), error));
        self->gathered.size = 0;
    }
    return bytes.size < GATHERED_BYTES
               ? pn_buffer_append(&self->gathered, bytes.data, bytes.size, error)
               : write_out(self, bytes, error);
}

static pennon_status write_rest(local_upload *self, pennon_error *error) {
    PN_TRY(write_out(self, pn_buffer_bytes(&self->gathered), error));
    self->is_sealed = true;
    return PENNON_OK;
}

static pennon_status seal(pn_upload *upload, pennon_error *error) {
    local_upload *self = (local_upload *)upload;
    PN_TRY(write_rest(self, error));
    pn_pool_submit(self->pool, &self->syncer);
    return PENNON_OK;
}

static pennon_status finish(pn_upload *upload, pennon_error *error) {
    local_upload *self = (local_upload *)upload;
    if (!self->is_sealed) PN_TRY(write_rest(self, error));
    pn_pool_withdraw(self->pool, &self->syncer);
    run_syncer(&self->syncer);
    if (!self->is_published && error) *error = self->failure;
    return self->failure.status;
}

static void close_upload(pn_upload *upload) {
    local_upload *self = (local_upload *)upload;
    pn_pool_withdraw(self->pool, &self->syncer);
    release(self);
    pn_free(self);
}

static pennon_status stage(local_upload *self, pn_bytes content, pennon_error *error) {
    PN_TRY(create_temporary(self, error));
    PN_TRY(write_out(self, content, error));
    return sync_and_close(self, error);
}

static pennon_status put(pn_store *store, const char *path, pn_bytes content, pennon_error *error) {
    (void)store;
    local_upload self = {.path = path, .descriptor = -1};
    pennon_status status = stage(&self, content, error);
    if (status == PENNON_OK) status = publish(&self, error);
    release(&self);
    return status;
}

static pennon_status put_unsynced(pn_store *store, const char *path, pn_bytes content,
                                  pennon_error *error) {
    (void)store;
    local_upload self = {.path = path, .descriptor = -1};
    pennon_status status = create_temporary(&self, error);
    if (status == PENNON_OK) status = write_out(&self, content, error);
    if (status == PENNON_OK && rename(self.temporary, path) != 0)
        status = write_failure(errno, error);
    if (status == PENNON_OK) self.temporary = NULL;
    release(&self);
    return status;
}

/* On NFS a link() that was repeated fails after it has succeeded, so the names are compared. */
static pennon_status settle_link(const local_upload *self, int code, pn_outcome *outcome,
                                 pennon_error *error) {
    struct stat ours, named;
    if (lstat(self->path, &named) == 0 && lstat(self->temporary, &ours) == 0) {
        *outcome = ours.st_ino == named.st_ino ? PN_CREATED : PN_EXISTS;
        return PENNON_OK;
    }
    if (!pn_errno_is_missing(errno)) {
        *outcome = PN_UNKNOWN;
        return write_failure(errno, error);
    }
    if (code == EEXIST) {
        *outcome = PN_EXISTS;
        return PENNON_OK;
    }
    if (code == EPERM || code == EOPNOTSUPP || code == ENOSYS)
        return pn_unsupported(error, PENNON_REASON_STORAGE_SCHEME,
                              "this file system has no hard links, which a safe commit needs; "
                              "for a mounted bucket, write to its own URI");
    return write_failure(code, error);
}

static pennon_status claim(local_upload *self, pn_outcome *outcome, pennon_error *error) {
    if (link(self->temporary, self->path) == 0) {
        *outcome = PN_CREATED;
    } else {
        PN_TRY(settle_link(self, errno, outcome, error));
    }
    discard_temporary(self);
    pennon_status status = *outcome == PN_CREATED ? sync_parent(self->path, error) : PENNON_OK;
    if (status != PENNON_OK) *outcome = PN_UNKNOWN;
    return status;
}

static pennon_status put_if_absent(pn_store *store, const char *path, pn_bytes content,
                                   pn_outcome *outcome, pennon_error *error) {
    (void)store;
    local_upload self = {.path = path, .descriptor = -1};
    pennon_status status = stage(&self, content, error);
    if (status == PENNON_OK) status = claim(&self, outcome, error);
    release(&self);
    return status;
}

static pennon_status check_removed(int result, pennon_error *error) {
    return result == 0 || pn_errno_is_missing(errno) ? PENNON_OK : write_failure(errno, error);
}

static pennon_status delete_files(pn_store *store, const char *const *paths, size_t count,
                                  pennon_error *error) {
    (void)store;
    for (size_t i = 0; i < count; i++) {
        size_t size = parent_size(paths[i]);
        bool has_sibling = i + 1 < count && parent_size(paths[i + 1]) == size &&
                           memcmp(paths[i], paths[i + 1], size) == 0;
        pennon_status status = check_removed(unlink(paths[i]), error);
        if (status == PENNON_OK && !has_sibling) status = sync_parent(paths[i], error);
        PN_TRY(pn_error_at(paths[i], status, error));
    }
    return PENNON_OK;
}

/* Goes through a tree, with each directory after its contents. */
typedef struct walker {
    pn_file_fn visit; /* NULL: everything is deleted */
    void *user;
    size_t root_size;
    char path[PATH_MAX];
} walker;

static pennon_status walk_name(void *user, const char *name, pennon_error *error);

static pennon_status walk_path(walker *self, pennon_error *error) {
    struct stat facts;
    if (lstat(self->path, &facts) != 0) return check_removed(-1, error);
    if (S_ISDIR(facts.st_mode)) {
        PN_TRY(pn_local_backend.list(NULL, self->path, walk_name, self, NULL, error));
        return self->visit ? PENNON_OK : check_removed(rmdir(self->path), error);
    }
    if (!self->visit) return check_removed(unlink(self->path), error);
    const pn_file_info file = {self->path + self->root_size + 1, (uint64_t)facts.st_size,
                               (int64_t)facts.st_mtim.tv_sec * 1000000000 + facts.st_mtim.tv_nsec};
    return self->visit(self->user, &file, error);
}

static pennon_status walk_name(void *user, const char *name, pennon_error *error) {
    walker *self = user;
    size_t size = strlen(self->path), room = sizeof self->path - size;
    if ((size_t)snprintf(self->path + size, room, "/%s", name) >= room)
        return write_failure(ENAMETOOLONG, error);
    PN_TRY(walk_path(self, error));
    self->path[size] = '\0';
    return PENNON_OK;
}

static pennon_status start_walk(walker *self, const char *directory, pennon_error *error) {
    self->root_size = strlen(directory);
    if (self->root_size >= sizeof self->path) return write_failure(ENAMETOOLONG, error);
    memcpy(self->path, directory, self->root_size + 1);
    return PENNON_OK;
}

static pennon_status walk(pn_store *store, const char *directory, pn_file_fn visit, void *user,
                          pennon_error *error) {
    walker self = {.visit = visit, .user = user};
    PN_TRY(start_walk(&self, directory, error));
    return pn_local_backend.list(store, directory, walk_name, &self, NULL, error);
}

static pennon_status delete_tree(pn_store *store, const char *directory, pennon_error *error) {
    (void)store;
    walker self = {0};
    PN_TRY(start_walk(&self, directory, error));
    PN_TRY(walk_path(&self, error));
    return sync_parent(directory, error);
}

const pn_write_backend pn_local_write_backend = {
    .begin = begin,
    .append = append,
    .seal = seal,
    .finish = finish,
    .close = close_upload,
    .put_if_absent = put_if_absent,
    .put = put,
    .put_unsynced = put_unsynced,
    .delete_files = delete_files,
    .delete_tree = delete_tree,
    .walk = walk,
};
