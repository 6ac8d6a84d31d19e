/* Reading an open file. Remote bytes are looked for in the read's range cache, then in the disk
 * cache, and only then asked for. */
#include "storage/backend.h"
#include "storage/checksums.h"
#include "storage/range_cache.h"

/* A file of many small pages is read in many small ranges that follow each other. Once they do,
 * they are served from a window that grows. */
enum { SMALL_READ = 4 << 10, FIRST_WINDOW_STREAK = 3, LARGEST_WINDOW_STREAK = 6 };

void pn_object_close(pn_object *object) {
    if (!object) return;
    pn_free(object->location);
    pn_disk_entry_release(&object->on_disk);
    pn_buffer_release(&object->misses);
    pn_buffer_release(&object->window.bytes);
    pn_object_set_checksums(object, NULL);
    pn_buffer_release(&object->checked.bytes);
    object->backend->close(object);
}

uint64_t pn_object_size(const pn_object *object) { return object->size; }

bool pn_object_is_remote(const pn_object *object) { return object->backend->is_remote; }

size_t pn_object_gap(const pn_object *object) {
    const bool is_on_disk =
        object->on_disk.cache && pn_range_cache_is_warm(pn_object_range_cache(object));
    return (is_on_disk ? &pn_local_backend : object->backend)->gap;
}

static pennon_status check_range(const pn_object *object, uint64_t offset, uint64_t size,
                                 pennon_error *error) {
    if (pn_within(offset, size, object->size)) return PENNON_OK;
    return pn_corrupt(
        error, "%" PRIu64 " bytes at %" PRIu64 " pass the end of the file, which has %" PRIu64,
        size, offset, object->size);
}

static bool notes_misses(const pn_object *object) {
    return pn_object_range_cache(object) && object->traffic->notes_misses;
}

static pennon_status note_misses(pn_object *object, const pn_read *ranges, size_t count,
                                 pennon_error *error) {
    PN_TRY(pn_buffer_append(&object->misses, ranges, count * sizeof *ranges, error));
    return pn_miss(error);
}

static pennon_status read_directly(pn_object *object, pn_read read, pennon_error *error) {
    pn_traffic_add(object->traffic, read.size);
    return object->backend->read_ranges(object, &read, 1, error);
}

/* Moves the window to a small read. It is left empty, or short, if the bytes are not near. */
static void move_window(pn_object *object, uint64_t offset) {
    pn_buffer *bytes = &object->window.bytes;
    const size_t size = pn_min((size_t)1024 << pn_min(object->window.streak, LARGEST_WINDOW_STREAK),
                               object->size - offset);
    object->window.offset = offset;
    if (pn_buffer_reset(bytes, size, NULL) != PENNON_OK) return;
    if (object->location) {
        bytes->size = pn_disk_entry_read(&object->on_disk, offset, size, bytes->data);
    } else if (read_directly(object, (pn_read){offset, size, bytes->data}, NULL) != PENNON_OK) {
        bytes->size = 0;
    }
}

/* Returns what is left to read. */
static pn_read read_window(pn_object *object, pn_read read) {
    const pn_buffer *bytes = &object->window.bytes;
    const size_t overlap = object->checked.block_size; /* of checked reads that follow */
    const bool is_small = read.size <= SMALL_READ + overlap,
               follows =
                   read.offset + overlap - object->window.last_end <= SMALL_READ / 4 + overlap;
    object->window.streak = is_small && follows ? object->window.streak + 1 : 0;
    object->window.last_end = read.offset + read.size;
    while (read.size) {
        if (read.offset - object->window.offset >= bytes->size) {
            if (object->window.streak < FIRST_WINDOW_STREAK) break;
            move_window(object, read.offset);
            if (bytes->size == 0) break;
        }
        const size_t skip = read.offset - object->window.offset,
                     size = pn_min(read.size, bytes->size - skip);
        memcpy(read.into, bytes->data + skip, size);
        read = pn_read_after(read, size);
    }
    return read;
}

/* Leaves in *read what would take a request. */
static pennon_status read_cached(pn_object *object, pn_read *read, pennon_error *error) {
    for (size_t before = SIZE_MAX; read->size && read->size < before;) {
        before = read->size;
        if (pn_object_range_cache(object))
            PN_TRY(pn_range_cache_read(pn_object_range_cache(object), object, read, error));
        if (!object->on_disk.cache || read->size == 0) break;
        *read = read_window(object, *read);
        *read = pn_read_after(
            *read, pn_disk_entry_read(&object->on_disk, read->offset, read->size, read->into));
    }
    return PENNON_OK;
}

/* In the disk cache's whole blocks, if there is one. */
static pennon_status fetch_alone(pn_object *object, pn_read read, pennon_error *error) {
    if (!object->on_disk.cache) return read_directly(object, read, error);
    const pn_read wide = pn_object_widen(object, read);
    pn_buffer bytes = {0};
    PN_TRY(pn_buffer_reset(&bytes, wide.size, error));
    pennon_status status =
        read_directly(object, (pn_read){wide.offset, wide.size, bytes.data}, error);
    if (status == PENNON_OK) {
        pn_disk_entry_write(&object->on_disk, wide.offset, pn_buffer_bytes(&bytes));
        memcpy(read.into, bytes.data + (read.offset - wide.offset), read.size);
    }
    pn_buffer_release(&bytes);
    return status;
}

typedef pennon_status (*ranges_fn)(pn_object *object, const pn_read *ranges, size_t count,
                                   pennon_error *error);

/* Calls `use` with the ranges and what checking them takes, so that one round fetches both. */
static pennon_status with_needs(pn_object *object, const pn_read *ranges, size_t count,
                                ranges_fn use, pennon_error *error) {
    if (!object->checked.sums) return use(object, ranges, count, error);
    pn_buffer needs = {0};
    pennon_status status =
        pn_checksums_list_needs(object->checked.sums, ranges, count, &needs, error);
    if (status == PENNON_OK)
        status = use(object, (const pn_read *)needs.data, needs.size / sizeof *ranges, error);
    pn_buffer_release(&needs);
    return status;
}

static pennon_status load(pn_object *object, const pn_read *ranges, size_t count,
                          pennon_error *error) {
    return pn_range_cache_load(pn_object_range_cache(object), object, ranges, count, error);
}

static pennon_status note_if_missing(pn_object *object, const pn_read *ranges, size_t count,
                                     pennon_error *error) {
    for (size_t i = 0; i < count; i++) {
        if (!pn_range_cache_has(pn_object_range_cache(object), object, ranges[i]) &&
            !pn_disk_entry_has(&object->on_disk, ranges[i].offset, ranges[i].size))
            return note_misses(object, ranges, count, error);
    }
    return PENNON_OK;
}

/* A miss brings the later reads with it, up to one that is too large to cache. */
static pennon_status read_remote(pn_object *object, const pn_read *reads, size_t count,
                                 pennon_error *error) {
    pn_read rest = reads[0];
    PN_TRY(read_cached(object, &rest, error));
    if (rest.size && notes_misses(object)) return note_misses(object, reads, count, error);
    if (rest.size && pn_object_range_cache(object) && rest.size <= PN_LARGEST_REQUEST) {
        size_t brought = 1;
        while (brought < count && reads[brought].size <= PN_LARGEST_REQUEST) brought++;
        PN_TRY(with_needs(object, reads, brought, load, error));
        PN_TRY(read_cached(object, &rest, error));
    }
    /* Too large to cache, gone again before we came to it, or torn on disk. */
    return rest.size ? fetch_alone(object, rest, error) : PENNON_OK;
}

static pennon_status read_local(pn_object *object, const pn_read *reads, size_t count,
                                pennon_error *error) {
    if (count == 1) {
        const pn_read rest = read_window(object, *reads);
        return rest.size ? read_directly(object, rest, error) : PENNON_OK;
    }
    for (size_t i = 0; i < count; i++) pn_traffic_add(object->traffic, reads[i].size);
    return object->backend->read_ranges(object, reads, count, error);
}

pennon_status pn_object_read_unchecked(pn_object *object, const pn_read *reads, size_t count,
                                       pennon_error *error) {
    if (!object->location) return read_local(object, reads, count, error);
    for (size_t i = 0; i < count; i++) PN_TRY(read_remote(object, reads + i, count - i, error));
    return PENNON_OK;
}

pennon_status pn_object_read_ranges(pn_object *object, const pn_read *reads, size_t count,
                                    pennon_error *error) {
    for (size_t i = 0; i < count; i++)
        PN_TRY(check_range(object, reads[i].offset, reads[i].size, error));
    if (!object->checked.sums) return pn_object_read_unchecked(object, reads, count, error);
    for (size_t i = 0; i < count; i++) PN_TRY(pn_object_read_checked(object, reads[i], error));
    return PENNON_OK;
}

bool pn_object_can_prefetch(const pn_object *object) {
    return pn_object_range_cache(object) && !pn_traffic_expects_hits(object->traffic);
}

pennon_status pn_object_prefetch(pn_object *object, const pn_read *ranges, size_t count,
                                 pennon_error *error) {
    if (!pn_object_can_prefetch(object) || count == 0) return PENNON_OK;
    for (size_t i = 0; i < count; i++)
        PN_TRY(check_range(object, ranges[i].offset, ranges[i].size, error));
    return with_needs(object, ranges, count, notes_misses(object) ? note_if_missing : load, error);
}

pn_buffer *pn_object_misses(pn_object *object) { return &object->misses; }

pennon_status pn_object_fetch_misses(pn_object *object, pennon_error *error) {
    const size_t count = object->misses.size / sizeof(pn_read);
    object->misses.size = 0;
    return with_needs(object, (const pn_read *)object->misses.data, count, load, error);
}

pennon_status pn_object_read(pn_object *object, uint64_t offset, uint64_t size, pn_buffer *into,
                             pennon_error *error) {
    PN_TRY(check_range(object, offset, size, error));
    PN_TRY(pn_buffer_reset(into, size, error));
    return pn_object_read_ranges(object, &(pn_read){offset, size, into->data}, 1, error);
}
