/* PATH/pennon-UID holds a sparse file for each 128 MiB of a remote one, named NAME-SEGMENT, with
 * the blocks in their places. A block is four cells, so that a small read checks little else:
 *
 *   cell   1016 bytes, padded with zeros at the file's end; u32 1 + the cell's number;
 *          u32 the CRC-32C of both, XORed with the name's first bytes
 *
 * A hole reads as zeros, which is no cell. So there is no index to keep in step and reading takes
 * no lock, and processes that write one block at once write the same bytes.
 *
 * The file `usage` counts the bytes, and its lock is held to change it. Whoever takes it past the
 * limit counts them anew and removes the files that were used least recently. */
#include "runtime/disk_cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/crc32c.h"

enum { STORED_BLOCK = 4096, SEGMENT_BLOCKS = 32768, NAME_DIGITS = 32 };
enum {
    BLOCK_CELLS = 4,
    CELL = PN_DISK_BLOCK / BLOCK_CELLS,
    STORED_CELL = STORED_BLOCK / BLOCK_CELLS
};
enum { SEGMENT_CELLS = SEGMENT_BLOCKS * BLOCK_CELLS, CELLS_AT_ONCE = 96 };
enum { CHECKED_AT_ONCE = 12 }; /* which are copied while they are in the first cache */
enum { TOUCH_AFTER_SECONDS = 60 };
#define DEFAULT_LIMIT ((uint64_t)10 << 30)

struct pn_disk_cache {
    int folder;
    atomic_uint_fast64_t limit;
    pn_disk_cache *former;
};

typedef struct file_name {
    char text[NAME_DIGITS + 24];
} file_name;

static pennon_status refuse(const char *path, const char *why, pennon_error *error) {
    return pn_fail(error, PENNON_STORAGE, "%s cannot be the disk cache: %s", path, why);
}

static void make_folders(char *path) {
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        (void)mkdir(path, 0777);
        *slash = '/';
    }
    (void)mkdir(path, 0700);
}

static pennon_status open_folder(const char *path, int *out, pennon_error *error) {
    char own[PATH_MAX];
    if (snprintf(own, sizeof own, "%s/pennon-%ju", path, (uintmax_t)geteuid()) >= PATH_MAX)
        return pn_invalid(error, "the path of the disk cache is too long");
    make_folders(own);
    *out = open(own, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (*out < 0)
        return refuse(own,
                      errno == ELOOP || errno == ENOTDIR
                          ? "it is a link or a file, or lies in a file"
                          : "it cannot be made or opened",
                      error);
    struct stat facts;
    if (fstat(*out, &facts) == 0 && facts.st_uid == geteuid() && !(facts.st_mode & 077))
        return PENNON_OK;
    close(*out);
    return refuse(own, "it is another user's, or others may use it; remove it", error);
}

pennon_status pn_disk_cache_open(const char *path, uint64_t limit, pn_disk_cache *former,
                                 pn_disk_cache **out, pennon_error *error) {
    int folder = -1;
    PN_TRY(open_folder(path, &folder, error));
    pn_disk_cache *cache = pn_malloc(sizeof *cache);
    if (!cache) {
        close(folder);
        return pn_out_of_memory(error);
    }
    *cache = (pn_disk_cache){folder,
                             limit    ? limit
                             : former ? former->limit
                                      : DEFAULT_LIMIT,
                             former};
    *out = cache;
    return PENNON_OK;
}

void pn_disk_cache_close(pn_disk_cache *cache) {
    for (pn_disk_cache *former; cache; cache = former) {
        former = cache->former;
        close(cache->folder);
        pn_free(cache);
    }
}

void pn_disk_cache_set_limit(pn_disk_cache *cache, uint64_t bytes) { cache->limit = bytes; }

typedef struct listed_file {
    struct timespec used;
    uint64_t bytes;
    file_name name;
} listed_file;

static int by_use(const void *a, const void *b) {
    const struct timespec left = ((const listed_file *)a)->used,
                          right = ((const listed_file *)b)->used;
    if (left.tv_sec != right.tv_sec) return left.tv_sec < right.tv_sec ? -1 : 1;
    return (left.tv_nsec > right.tv_nsec) - (left.tv_nsec < right.tv_nsec);
}

static bool list_files(const pn_disk_cache *cache, pn_buffer *files) {
    const int folder = openat(cache->folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *entries = folder < 0 ? NULL : fdopendir(folder);
    if (!entries && folder >= 0) close(folder);
    bool is_whole = entries != NULL;
    for (const struct dirent *entry; is_whole && (entry = readdir(entries));) {
        const char *name = entry->d_name;
        struct stat facts;
        listed_file file = {0};
        if (strspn(name, "0123456789abcdef") != NAME_DIGITS ||
            strlen(name) >= sizeof file.name.text ||
            fstatat(folder, name, &facts, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        file = (listed_file){facts.st_mtim, (uint64_t)facts.st_blocks * 512, {""}};
        memcpy(file.name.text, name, strlen(name));
        is_whole = pn_buffer_append(files, &file, sizeof file, NULL) == PENNON_OK;
    }
    if (entries) closedir(entries);
    return is_whole;
}

/* Returns the bytes that are left. */
static uint64_t evict(const pn_disk_cache *cache, uint64_t kept) {
    pn_buffer listing = {0};
    uint64_t bytes = list_files(cache, &listing) ? 0 : cache->limit;
    listed_file *files = (listed_file *)listing.data;
    const size_t count = listing.size / sizeof *files;
    for (size_t i = 0; i < count; i++) bytes += files[i].bytes;
    if (count) qsort(files, count, sizeof *files, by_use);
    for (size_t i = 0; i < count && bytes > kept; i++) {
        if (unlinkat(cache->folder, files[i].name.text, 0) == 0) bytes -= files[i].bytes;
    }
    pn_buffer_release(&listing);
    return bytes;
}

/* A holder may have been stopped, and no read waits long for a cache. But while the count changes,
 * others are only taking their turns. */
static bool lock_usage(int usage) {
    enum { PATIENCE_MS = 200 };
    uint64_t last = 0, used = 0;
    for (int waited = 0; flock(usage, LOCK_EX | LOCK_NB) != 0; waited++, last = used) {
        if (pread(usage, &used, sizeof used, 0) == sizeof used && used != last) waited = 0;
        if (waited == PATIENCE_MS) return false;
        nanosleep(&(struct timespec){.tv_nsec = 1000 * 1000}, NULL);
    }
    return true;
}

/* Returns the descriptor that holds the lock on `usage`, or -1 if these bytes may not be added. It
 * is held until they are, or counting anew would miss them. */
static int make_room(const pn_disk_cache *cache, uint64_t bytes) {
    const uint64_t limit = cache->limit, low = limit - limit / 8;
    const int usage =
        openat(cache->folder, "usage", O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (usage < 0) return -1;
    uint64_t used = 0;
    if (bytes <= low && lock_usage(usage)) {
        if (pread(usage, &used, sizeof used, 0) != sizeof used || !pn_within(used, bytes, limit))
            used = evict(cache, low - bytes);
        used += bytes;
        if (used <= limit && pwrite(usage, &used, sizeof used, 0) == sizeof used) return usage;
    }
    (void)flock(usage, LOCK_UN);
    close(usage);
    return -1;
}

static int open_segment(const pn_disk_entry *entry, uint64_t segment, int flags) {
    file_name name;
    (void)snprintf(name.text, sizeof name.text, "%016" PRIx64 "%016" PRIx64 "-%" PRIu64,
                   entry->name[0], entry->name[1], segment);
    return openat(entry->cache->folder, name.text, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK,
                  0600);
}

static void seal(const pn_disk_entry *entry, uint64_t cell, uint8_t *stored) {
    const uint32_t number = (uint32_t)cell + 1;
    memcpy(stored + CELL, &number, sizeof number);
    const uint32_t sum = pn_crc32c(0, stored, CELL + sizeof number) ^ (uint32_t)entry->name[0];
    memcpy(stored + CELL + sizeof number, &sum, sizeof sum);
}

/* Bytes and their own sum cancel out, so that of a whole cell is the sum of the name's bytes. */
static uint32_t sum_of_a_cell(const pn_disk_entry *entry) {
    return pn_crc32c(0, &(uint32_t){(uint32_t)entry->name[0]}, sizeof(uint32_t));
}

static off_t place_of(uint64_t block) { return (off_t)(block % SEGMENT_BLOCKS * STORED_BLOCK); }

/* The descriptor of a block's segment, or -1. */
static int segment_of(pn_disk_entry *entry, uint64_t block) {
    const uint64_t number = block / SEGMENT_BLOCKS;
    struct pn_open_segment *slot = &entry->segments[number % PN_COUNT(entry->segments)];
    if (slot->is_open && slot->number == number) return slot->descriptor;
    if (slot->is_open) close(slot->descriptor);
    const int descriptor = entry->cache ? open_segment(entry, number, O_RDONLY) : -1;
    *slot = (struct pn_open_segment){descriptor >= 0, descriptor, number};
    struct stat facts;
    if (slot->is_open && fstat(descriptor, &facts) == 0 &&
        time(NULL) - facts.st_mtime > TOUCH_AFTER_SECONDS)
        (void)futimens(descriptor, NULL);
    return descriptor;
}

/* Reads some cells, of which *is_whole tells whether all were sound. Returns the bytes gained. */
static size_t read_cells(pn_disk_entry *entry, uint64_t offset, size_t size, uint8_t *into,
                         bool *is_whole) {
    const uint64_t first = offset / CELL, place = first % SEGMENT_CELLS;
    size_t skip = offset % CELL, done = 0;
    const size_t count =
        pn_min(pn_min(pn_div_up(skip + size, CELL), CELLS_AT_ONCE), SEGMENT_CELLS - place);
    _Alignas(64) uint8_t stored[CELLS_AT_ONCE * STORED_CELL];
    uint32_t sums[CHECKED_AT_ONCE];
    *is_whole = false;
    const int segment = segment_of(entry, first / BLOCK_CELLS);
    if (segment < 0) return 0;
    const ssize_t got = pread(segment, stored, count * STORED_CELL, (off_t)(place * STORED_CELL));
    const size_t present = got < 0 ? 0 : (size_t)got / STORED_CELL;
    const uint32_t sound = sum_of_a_cell(entry);
    for (size_t i = 0; i < present; i++, skip = 0) {
        const uint8_t *cell = stored + i * STORED_CELL;
        if (i % CHECKED_AT_ONCE == 0)
            pn_crc32c_blocks(cell, STORED_CELL, pn_min(present - i, CHECKED_AT_ONCE), sums);
        if (sums[i % CHECKED_AT_ONCE] != sound ||
            pn_load(cell + CELL, 4) != (uint32_t)(first + i + 1))
            return done;
        size_t part = pn_min(CELL - skip, size - done);
        __asm__("" : "+r"(part)); /* GCC would inline a slower copy, knowing that it is short */
        memcpy(into + done, cell + skip, part);
        done += part;
    }
    *is_whole = present == count;
    return done;
}

size_t pn_disk_entry_read(pn_disk_entry *entry, uint64_t offset, size_t size, void *into) {
    size_t done = 0;
    for (bool is_whole = entry->cache != NULL; is_whole && done < size;)
        done += read_cells(entry, offset + done, size - done, (uint8_t *)into + done, &is_whole);
    return done;
}

bool pn_disk_entry_has(pn_disk_entry *entry, uint64_t offset, uint64_t size) {
    const uint64_t end = pn_div_up(offset + size, PN_DISK_BLOCK);
    for (uint64_t block = offset / PN_DISK_BLOCK, next; block < end; block = next) {
        next = pn_min(end, pn_round_up(block + 1, SEGMENT_BLOCKS));
        const int segment = segment_of(entry, block);
        if (segment < 0 ||
            lseek(segment, place_of(block), SEEK_HOLE) < place_of(next - 1) + STORED_BLOCK)
            return false;
    }
    return true;
}

/* Some blocks of one segment. Returns the bytes that they hold, or 0 if they were not written. */
static size_t write_blocks(const pn_disk_entry *entry, int descriptor, uint64_t first,
                           pn_bytes bytes) {
    _Alignas(64) uint8_t stored[CELLS_AT_ONCE * STORED_CELL];
    const size_t size = pn_min(bytes.size, CELLS_AT_ONCE * CELL),
                 count = pn_div_up(size, PN_DISK_BLOCK) * BLOCK_CELLS;
    for (size_t i = 0, done = 0; i < count; i++) {
        uint8_t *cell = stored + i * STORED_CELL;
        const size_t part = pn_min(size - done, CELL);
        memcpy(cell, bytes.data + done, part);
        memset(cell + part, 0, CELL - part);
        seal(entry, first * BLOCK_CELLS + i, cell);
        done += part;
    }
    const ssize_t put = pwrite(descriptor, stored, count * STORED_CELL, place_of(first));
    return put == (ssize_t)(count * STORED_CELL) ? size : 0;
}

static void write_in_segment(const pn_disk_entry *entry, uint64_t first, pn_bytes bytes) {
    const uint64_t stored = pn_div_up(bytes.size, PN_DISK_BLOCK) * STORED_BLOCK;
    const int usage = make_room(entry->cache, stored);
    if (usage < 0) return;
    const int descriptor = open_segment(entry, first / SEGMENT_BLOCKS, O_WRONLY | O_CREAT);
    for (size_t done = 0, put = 1; descriptor >= 0 && put && done < bytes.size; done += put)
        put = write_blocks(entry, descriptor, first + done / PN_DISK_BLOCK,
                           (pn_bytes){bytes.data + done, bytes.size - done});
    if (descriptor >= 0) close(descriptor);
    (void)flock(usage, LOCK_UN); /* a child that was forked meanwhile shares the lock */
    close(usage);
}

void pn_disk_entry_write(const pn_disk_entry *entry, uint64_t offset, pn_bytes bytes) {
    enum { BLOCKS_PER_LOCK = 256 };
    for (size_t done = 0, size; entry->cache && done < bytes.size; done += size) {
        const uint64_t first = (offset + done) / PN_DISK_BLOCK;
        size =
            pn_min(bytes.size - done, (BLOCKS_PER_LOCK - first % BLOCKS_PER_LOCK) * PN_DISK_BLOCK);
        write_in_segment(entry, first, (pn_bytes){bytes.data + done, size});
    }
}

/* A size is the content of an entry of its own. */
static pn_disk_entry size_entry(const pn_disk_entry *entry) {
    return (pn_disk_entry){entry->cache, .name = {entry->name[0], ~entry->name[1]}};
}

uint64_t pn_disk_entry_size(const pn_disk_entry *entry) {
    pn_disk_entry record = size_entry(entry);
    uint64_t size = 0;
    (void)pn_disk_entry_read(&record, 0, sizeof size, &size);
    pn_disk_entry_release(&record);
    return size;
}

void pn_disk_entry_note_size(const pn_disk_entry *entry, uint64_t size) {
    const pn_disk_entry record = size_entry(entry);
    pn_disk_entry_write(&record, 0, (pn_bytes){(const uint8_t *)&size, sizeof size});
}

void pn_disk_entry_release(pn_disk_entry *entry) {
    for (size_t i = 0; i < PN_COUNT(entry->segments); i++) {
        if (entry->segments[i].is_open) close(entry->segments[i].descriptor);
        entry->segments[i].is_open = false;
    }
}
