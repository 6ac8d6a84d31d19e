/* The local file system, as the bundle being served. */
#include "harness/sandbox.h"
#include "storage/backend.h"

static const bundle *served;
static bool are_sizes_trusted;

typedef struct held_file {
    pn_object base;
    pn_bytes content;
} held_file;

void sandbox_serve(const bundle *files, bool trusts_sizes) {
    served = files;
    are_sizes_trusted = trusts_sizes;
    network_reset();
}

const bundle *sandbox_files(void) { return served; }

/* "" for the root, and NULL outside it. */
static const char *name_of(const char *location) {
    const char *root = strstr(location, TABLE_ROOT);
    if (!root) return NULL;
    const char *rest = root + strlen(TABLE_ROOT);
    return rest[0] ? pn_without_prefix(rest, "/") : rest;
}

const bundle_file *sandbox_find(const char *location) {
    return name_of(location) ? bundle_find(served, name_of(location)) : NULL;
}

/* The rest of the file's name, if it lies below the directory. */
static const char *below(const bundle_file *file, const char *directory) {
    const char *name = name_of(directory);
    const char *rest = name ? pn_without_prefix(file->name, name) : NULL;
    return rest && name[0] ? pn_without_prefix(rest, "/") : rest;
}

static pennon_status open_file(pn_store *store, const char *path, uint64_t size,
                               pn_traffic *traffic, pn_object **out, pennon_error *error) {
    (void)store, (void)traffic;
    const bundle_file *found = sandbox_find(path);
    if (!found) return pn_not_found(error, "no such file");
    held_file *file = pn_malloc(sizeof *file);
    if (!file) return pn_out_of_memory(error);
    *file = (held_file){.base.size = size && are_sizes_trusted ? size : found->content.size,
                        .content = found->content};
    *out = &file->base;
    return PENNON_OK;
}

static void close_file(pn_object *object) { pn_free(object); }

static pennon_status read_ranges(pn_object *object, const pn_read *reads, size_t count,
                                 pennon_error *error) {
    pn_bytes content = ((held_file *)object)->content;
    for (const pn_read *read = reads; count--; read++) {
        if (read->size == 0) continue;
        if (!pn_within(read->offset, read->size, content.size))
            return pn_corrupt(error, "the file is cut short");
        memcpy(read->into, content.data + read->offset, read->size);
    }
    return PENNON_OK;
}

static pennon_status list(pn_store *store, const char *directory, pn_visit_fn visit, void *user,
                          const bool *has_enough, pennon_error *error) {
    (void)store, (void)has_enough;
    line last = {""};
    for (size_t i = 0; i < served->count; i++) {
        const char *rest = below(&served->files[i], directory);
        if (!rest) continue;
        line entry = {""};
        memcpy(entry.text, rest, pn_min(strcspn(rest, "/"), sizeof entry.text - 1));
        if (strcmp(entry.text, last.text) != 0) PN_TRY(visit(user, entry.text, error));
        last = entry;
    }
    return PENNON_OK;
}

static pennon_status changed(pn_store *store, const char *path, int64_t *out_ns,
                             pennon_error *error) {
    (void)store;
    *out_ns = 1;
    for (size_t i = 0; i < served->count; i++) {
        if (below(&served->files[i], path)) return PENNON_OK;
    }
    return sandbox_find(path) ? PENNON_OK : pn_not_found(error, "no such file");
}

const pn_backend pn_local_backend = {
    .gap = 256, /* the files are small, and some reads should still not be joined */
    .open = open_file,
    .close = close_file,
    .read_ranges = read_ranges,
    .list = list,
    .changed = changed,
};

static pennon_status refuse_writes(pn_store *store, const char *path, pennon_error *error) {
    (void)store, (void)path;
    return pn_fail(error, PENNON_STORAGE, "the bundle is read-only");
}

const pn_write_backend pn_local_write_backend = {.check = refuse_writes};
