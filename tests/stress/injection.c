/* The library is linked as it ships, and the linker's --wrap puts these functions between it and
 * what it calls. Requests to an arena are failed too, not only those that need a new block, so that
 * each caller's check is reached. */
#include "injection.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <jansson.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/alloc.h"
#include "storage/http/transfer.h"

static _Atomic fault_kind armed;
static atomic_bool is_lasting, is_fatal;
static FILE *journal;
static _Atomic int64_t calls_left, blocks, files;
static _Thread_local bool is_parsing_json;

void injection_arm(fault_kind kind, uint64_t spared, bool lasts) {
    calls_left = (int64_t)spared;
    is_lasting = lasts;
    armed = kind;
}

void injection_make_fatal(void) { is_fatal = true; }

void injection_keep_journal(FILE *file) { journal = file; }

bool injection_disarm(void) {
    is_fatal = false;
    armed = NO_FAULT;
    return calls_left < 0;
}

holdings injection_holdings(void) { return (holdings){blocks, files}; }

/* A function of its own, for a debugger to stop at. */
__attribute__((noinline)) static void inject(fault_kind kind) {
    if (is_fatal) (void)raise(SIGKILL);
    errno = kind == ALLOCATION_FAULT ? ENOMEM : EIO;
}

static bool fails(fault_kind kind) {
    if (armed != kind) return false;
    int64_t left = calls_left--;
    if (left > 0 || (left < 0 && !is_lasting)) return false;
    inject(kind);
    return true;
}

/* Begins the function that is called in place of `name`, which it can reach as real_name(). */
#define WRAP(type, name, ...)                               \
    type real_##name(__VA_ARGS__) __asm__("__real_" #name); \
    type wrap_##name(__VA_ARGS__) __asm__("__wrap_" #name); \
    type wrap_##name(__VA_ARGS__)

static void *count_block(void *block) {
    blocks += block != NULL;
    return block;
}

WRAP(void *, malloc, size_t size) {
    return fails(ALLOCATION_FAULT) ? NULL : count_block(real_malloc(size));
}

WRAP(void *, calloc, size_t count, size_t size) {
    return fails(ALLOCATION_FAULT) ? NULL : count_block(real_calloc(count, size));
}

WRAP(void *, realloc, void *block, size_t size) {
    if (fails(ALLOCATION_FAULT)) return NULL;
    return block ? real_realloc(block, size) : count_block(real_realloc(NULL, size));
}

WRAP(int, posix_memalign, void **out, size_t alignment, size_t size) {
    int code = fails(ALLOCATION_FAULT) ? ENOMEM : real_posix_memalign(out, alignment, size);
    blocks += code == 0;
    return code;
}

WRAP(void, free, void *block) {
    blocks -= block != NULL;
    real_free(block);
}

WRAP(void *, pn_arena_alloc, pn_arena *arena, size_t count, size_t size) {
    return fails(ALLOCATION_FAULT) ? NULL : real_pn_arena_alloc(arena, count, size);
}

WRAP(char *, pn_arena_copy, pn_arena *arena, const void *bytes, size_t size) {
    return fails(ALLOCATION_FAULT) ? NULL : real_pn_arena_copy(arena, bytes, size);
}

WRAP(char *, pn_arena_strdup, pn_arena *arena, const char *text) {
    return fails(ALLOCATION_FAULT) ? NULL : real_pn_arena_strdup(arena, text);
}

WRAP(char *, pn_arena_format, pn_arena *arena, const char *format, ...) {
    char text[4096];
    va_list arguments;
    va_start(arguments, format);
    if (vsnprintf(text, sizeof text, format, arguments) >= (int)sizeof text) abort();
    va_end(arguments);
    return wrap_pn_arena_strdup(arena, text);
}

WRAP(int, pthread_create, pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
     void *argument) {
    return fails(ALLOCATION_FAULT) ? EAGAIN
                                   : real_pthread_create(thread, attributes, run, argument);
}

WRAP(void *, ZSTD_createDCtx, void) {
    return fails(ALLOCATION_FAULT) ? NULL : real_ZSTD_createDCtx();
}

WRAP(void *, pcre2_match_context_create_8, void *context) {
    return fails(ALLOCATION_FAULT) ? NULL : real_pcre2_match_context_create_8(context);
}

WRAP(void *, pcre2_match_data_create_8, uint32_t pairs, void *context) {
    return fails(ALLOCATION_FAULT) ? NULL : real_pcre2_match_data_create_8(pairs, context);
}

/* Jansson's lexer ignores a failure to grow its buffer, so a parse fails as a whole or not at all.
 */
WRAP(json_t *, json_loadb, const char *text, size_t size, size_t flags, json_error_t *error) {
    if (fails(ALLOCATION_FAULT)) return NULL;
    is_parsing_json = true;
    json_t *parsed = real_json_loadb(text, size, flags, error);
    is_parsing_json = false;
    return parsed;
}

static void *allocate_json(size_t size) {
    return is_parsing_json ? count_block(real_malloc(size)) : wrap_malloc(size);
}

void injection_start(void) { json_set_alloc_funcs(allocate_json, wrap_free); }

/* Passes the call's result through. */
static int noted(int result, const char *call, const char *path, const char *other) {
    if (journal && result >= 0) fprintf(journal, "%s\t%s\t%s\n", call, path, other);
    return result;
}

typedef struct path_text {
    char text[PATH_MAX];
} path_text;

static path_text path_of(int descriptor) {
    char link[32];
    path_text path = {""};
    snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
    if (journal && readlink(link, path.text, sizeof path.text - 1) < 0) abort();
    return path;
}

WRAP(int, open, const char *path, int flags, mode_t mode) {
    int descriptor =
        fails(flags & O_CREAT ? WRITE_FAULT : READ_FAULT) ? -1 : real_open(path, flags, mode);
    files += descriptor >= 0;
    return flags & O_CREAT ? noted(descriptor, "create", path, "") : descriptor;
}

WRAP(int, mkostemp, char *path, int flags) {
    int descriptor = fails(WRITE_FAULT) ? -1 : real_mkostemp(path, flags);
    files += descriptor >= 0;
    return descriptor;
}

WRAP(int, posix_fallocate, int descriptor, off_t offset, off_t size) {
    return fails(WRITE_FAULT) ? ENOSPC : real_posix_fallocate(descriptor, offset, size);
}

WRAP(int, close, int descriptor) {
    files--;
    return real_close(descriptor);
}

WRAP(ssize_t, pread, int descriptor, void *into, size_t size, off_t offset) {
    return fails(READ_FAULT) ? -1 : real_pread(descriptor, into, size, offset);
}

WRAP(int, fstat, int descriptor, struct stat *out) {
    return fails(READ_FAULT) ? -1 : real_fstat(descriptor, out);
}

WRAP(int, stat, const char *path, struct stat *out) {
    return fails(READ_FAULT) ? -1 : real_stat(path, out);
}

WRAP(DIR *, opendir, const char *path) {
    DIR *entries = fails(READ_FAULT) || fails(ALLOCATION_FAULT) ? NULL : real_opendir(path);
    files += entries != NULL;
    return entries;
}

WRAP(struct dirent *, readdir, DIR *entries) {
    return fails(READ_FAULT) ? NULL : real_readdir(entries);
}

WRAP(int, closedir, DIR *entries) {
    files--;
    return real_closedir(entries);
}

WRAP(int, lstat, const char *path, struct stat *out) {
    return fails(READ_FAULT) ? -1 : real_lstat(path, out);
}

WRAP(ssize_t, preadv, int descriptor, const struct iovec *parts, int count, off_t offset) {
    return fails(READ_FAULT) ? -1 : real_preadv(descriptor, parts, count, offset);
}

WRAP(ssize_t, pwrite, int descriptor, const void *bytes, size_t size, off_t offset) {
    const ssize_t count = fails(WRITE_FAULT) ? -1 : real_pwrite(descriptor, bytes, size, offset);
    if (!journal || count <= 0) return count;
    flockfile(journal);
    fprintf(journal, "write\t%s\t%lld\t", path_of(descriptor).text, (long long)offset);
    for (ssize_t i = 0; i < count; i++) fprintf(journal, "%02x", ((const uint8_t *)bytes)[i]);
    fputc('\n', journal);
    funlockfile(journal);
    return count;
}

WRAP(int, fsync, int descriptor) {
    return fails(WRITE_FAULT) ? -1
                              : noted(real_fsync(descriptor), "sync", path_of(descriptor).text, "");
}

WRAP(int, mkdir, const char *path, mode_t mode) {
    return fails(WRITE_FAULT) ? -1 : noted(real_mkdir(path, mode), "mkdir", path, "");
}

WRAP(int, rename, const char *from, const char *to) {
    return fails(WRITE_FAULT) ? -1 : noted(real_rename(from, to), "rename", from, to);
}

WRAP(int, link, const char *from, const char *to) {
    return fails(WRITE_FAULT) ? -1 : noted(real_link(from, to), "link", from, to);
}

WRAP(int, unlink, const char *path) {
    return fails(WRITE_FAULT) ? -1 : noted(real_unlink(path), "remove", path, "");
}

WRAP(int, rmdir, const char *path) {
    return fails(WRITE_FAULT) ? -1 : noted(real_rmdir(path), "remove", path, "");
}

WRAP(pennon_status, pn_transfer, const pn_http_request *request, pn_arena *arena,
     pn_http_reply *reply, pn_transfer_advice *advice, pennon_error *error) {
    bool is_sent = !fails(REQUEST_FAULT);
    if (is_sent) {
        PN_TRY(real_pn_transfer(request, arena, reply, advice, error));
        if (!fails(REPLY_FAULT)) return PENNON_OK;
    }
    *advice = (pn_transfer_advice){.may_pass = true, .was_sent = is_sent};
    return pn_fail(error, PENNON_STORAGE, "an injected fault broke the connection");
}
