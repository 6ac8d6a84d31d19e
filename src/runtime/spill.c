#include "runtime/spill.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <unistd.h>
#ifdef __linux__
#include <linux/magic.h>
#include <sys/vfs.h>
#endif

#include "base/alloc.h"
#include "base/limits.h"

/* With room for kernels to read past its end, and as the largest pages of memory are aligned. */
static uint64_t padded(uint64_t size) { return pn_round_up(size + PN_SLACK, 64 << 10); }

static const char *folder(void) {
    const char *named = getenv("TMPDIR");
    return named && *named ? named : "/tmp";
}

static int open_unnamed(void) {
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/pennon-XXXXXX", folder()) >= PATH_MAX) return -1;
    const int descriptor = mkostemp(path, O_CLOEXEC);
    if (descriptor >= 0) (void)unlink(path);
    return descriptor;
}

static uint64_t room_for(int descriptor) {
    struct statvfs disk;
    if (fstatvfs(descriptor, &disk) != 0) return 0;
    uint64_t room = pn_times(disk.f_bavail, disk.f_frsize) / 2;
#ifdef __linux__
    struct statfs kind;
    if (fstatfs(descriptor, &kind) == 0 && kind.f_type == TMPFS_MAGIC)
        room = pn_min(room, pn_limits_find().memory / 8);
#endif
    return room;
}

uint64_t pn_spill_limit(pn_spill *spill) {
    if (spill->was_tried) return spill->limit;
    spill->was_tried = true;
    spill->descriptor = open_unnamed();
    spill->is_open = spill->descriptor >= 0;
    spill->limit = spill->is_open ? room_for(spill->descriptor) : 0;
    return spill->limit;
}

typedef struct gap {
    uint64_t start, end;
} gap;

static void remove_gap(pn_spill *spill, gap *gone) {
    spill->gaps.size -= sizeof *gone;
    memmove(gone, gone + 1, (size_t)(pn_buffer_end(&spill->gaps) - (uint8_t *)gone));
}

bool pn_spill_reserve(pn_spill *spill, uint64_t size, uint64_t *position) {
    size = padded(size);
    if (pn_spill_limit(spill) == 0) return false;
    for (size_t i = 0; i < spill->gaps.size / sizeof(gap); i++) {
        gap *room = (gap *)spill->gaps.data + i;
        if (room->end - room->start < size) continue;
        *position = room->start;
        room->start += size;
        if (room->start == room->end) remove_gap(spill, room);
        return true;
    }
    if (!pn_within(spill->end, size, spill->limit)) return false;
    *position = spill->end;
    spill->end += size;
    return true;
}

/* Without memory to note it, the room stays used. */
void pn_spill_free(pn_spill *spill, uint64_t position, uint64_t size) {
    if (pn_buffer_reserve(&spill->gaps, sizeof(gap), NULL) != PENNON_OK) return;
    gap freed = {position, position + padded(size)}, *at = (gap *)spill->gaps.data;
    while (at < (gap *)pn_buffer_end(&spill->gaps) && at->end < freed.start) at++;
    while (at < (gap *)pn_buffer_end(&spill->gaps) && at->start <= freed.end) {
        freed = (gap){pn_min(at->start, freed.start), pn_max(at->end, freed.end)};
        remove_gap(spill, at);
    }
    if (freed.end == spill->end) {
        spill->end = freed.start;
        return;
    }
    memmove(at + 1, at, (size_t)(pn_buffer_end(&spill->gaps) - (uint8_t *)at));
    *at = freed;
    spill->gaps.size += sizeof freed;
}

static pennon_status fail(pennon_error *error) {
    return pn_fail(error, PENNON_STORAGE,
                   "a temporary file in %s %s; set TMPDIR to a folder with room", folder(),
                   errno == ENOSPC || errno == EDQUOT ? "filled the disk" : "failed");
}

pennon_status pn_spill_write(const pn_spill *spill, uint64_t position, pn_bytes bytes,
                             pennon_error *error) {
    for (size_t done = 0; done < bytes.size;) {
        ssize_t put = pwrite(spill->descriptor, bytes.data + done, bytes.size - done,
                             (off_t)(position + done));
        if (put < 0 && errno != EINTR) return fail(error);
        if (put > 0) done += (size_t)put;
    }
    return PENNON_OK;
}

pennon_status pn_spill_read(const pn_spill *spill, uint64_t position, size_t size, void *into,
                            pennon_error *error) {
    for (size_t done = 0; done < size;) {
        ssize_t got =
            pread(spill->descriptor, (uint8_t *)into + done, size - done, (off_t)(position + done));
        if (got == 0 || (got < 0 && errno != EINTR)) return fail(error);
        if (got > 0) done += (size_t)got;
    }
    return PENNON_OK;
}

pn_bytes pn_spill_map(const pn_spill *spill, uint64_t position, size_t size) {
    static const uint8_t slack[PN_SLACK];
    if (pn_spill_write(spill, position + size, (pn_bytes){slack, sizeof slack}, NULL) != PENNON_OK)
        return (pn_bytes){0};
    const void *start =
        mmap(NULL, size + PN_SLACK, PROT_READ, MAP_SHARED, spill->descriptor, (off_t)position);
    return (pn_bytes){start == MAP_FAILED ? NULL : start, size};
}

void pn_spill_forget(pn_bytes mapped) {
    (void)madvise((void *)mapped.data, mapped.size, MADV_DONTNEED);
}

void pn_spill_unmap(pn_bytes mapped) { (void)munmap((void *)mapped.data, mapped.size + PN_SLACK); }

void pn_spill_release(pn_spill *spill) {
    if (spill->is_open) close(spill->descriptor);
    pn_buffer_release(&spill->gaps);
    *spill = (pn_spill){0};
}

enum { LEAST_PAGED_BYTES = 64 << 10 };

/* The room is taken first, since a mapped page that finds none would end the process. */
static void *map_new_file(size_t size) {
    pn_spill file = {0};
    void *block = MAP_FAILED;
    if (size <= pn_spill_limit(&file) && posix_fallocate(file.descriptor, 0, (off_t)size) == 0)
        block = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file.descriptor, 0);
    pn_spill_release(&file);
    return block == MAP_FAILED ? pn_pages_alloc(size) : block;
}

static void *allocate_paged(void *user, size_t size) {
    (void)user;
    return size < LEAST_PAGED_BYTES ? pn_aligned_alloc(64, size) : map_new_file(size);
}

static void release_paged(void *user, void *block, size_t size) {
    (void)user;
    if (size < LEAST_PAGED_BYTES) {
        pn_free(block);
    } else {
        pn_pages_free(block, size);
    }
}

pn_memory *pn_paged_memory_create(void) {
    return pn_memory_create(&(pennon_allocator){allocate_paged, release_paged, NULL});
}
