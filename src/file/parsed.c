#include "file/parsed.h"

#include "arrow/select.h"
#include "base/poison.h"

/* The metadata of thousands of columns takes megabytes, which the heap would keep for whichever
 * threads had parsed it. It gets pages of its own. */
enum { LEAST_ROOM = 384, SMALLEST_SLAB = 1 << 10, PAGED_SLAB = 128 << 10, MANY_COLUMNS = 2048 };

typedef struct pn_slab {
    struct pn_slab *next;
    size_t size; /* of the whole */
    _Alignas(16) uint8_t bytes[];
} pn_slab;

void pn_parsed_set_init(pn_parsed_set *set, size_t column_count) {
    static _Atomic uint64_t serials;
    set->serial = ++serials;
    set->is_wide = column_count >= MANY_COLUMNS;
}

static void destroy(pn_parsed *parsed) {
    pn_dictionary_release(parsed->dictionary);
    pn_arena_release(&parsed->arena);
}

/* The latest piece goes first, since it may lie in what an earlier one left of its arena. */
void pn_parsed_set_release(pn_parsed_set *set) {
    for (pn_parsed *parsed = set->published, *next; parsed; parsed = next) {
        next = parsed->next;
        destroy(parsed);
    }
    for (pn_slab *slab = set->slabs, *next; slab; slab = next) {
        next = slab->next;
        if (slab->size == PAGED_SLAB) {
            pn_pages_free(slab, slab->size);
        } else {
            pn_free(slab);
        }
    }
}

/* Slabs grow with what the thread has used, since it may never come back to fill the last. */
static size_t next_slab_size(const pn_parsed_set *set, size_t used) {
    if (set->is_wide && used >= PAGED_SLAB / 16) return PAGED_SLAB;
    return pn_min(pn_max(pn_round_up(used / 2, SMALLEST_SLAB), SMALLEST_SLAB), PAGED_SLAB / 2);
}

/* Without memory for one, the piece's arena tries for itself. */
static void add_slab(pn_file *file, pn_slab_cursor *cursor) {
    const size_t size = next_slab_size(&file->parsed, cursor->used);
    pn_slab *slab = size == PAGED_SLAB ? pn_pages_alloc(size) : pn_malloc(size);
    if (!slab) return;
    slab->size = size;
    slab->next = atomic_exchange(&file->parsed.slabs, slab);
    file->cached.size += size;
    *cursor =
        (pn_slab_cursor){cursor->serial, slab->bytes, size - sizeof *slab, cursor->used + size};
}

/* The piece has all the room meanwhile, since parsing it may parse another. */
void *pn_parsed_create(const pn_file_reader *reader, size_t size) {
    pn_slab_cursor *cursor = &reader->work->slab;
    const uint64_t serial = reader->file->parsed.serial;
    if (cursor->serial != serial) *cursor = (pn_slab_cursor){.serial = serial};
    if (cursor->room < LEAST_ROOM && !PN_HAS_ASAN) add_slab(reader->file, cursor);
    pn_arena arena = {.next = cursor->next, .room = cursor->room};
    cursor->room = 0;
    pn_parsed *parsed = pn_arena_alloc(&arena, 1, size);
    if (parsed) parsed->arena = arena;
    return parsed;
}

static void give_room_back(const pn_file_reader *reader, uint8_t *next, size_t room) {
    pn_slab_cursor *cursor = &reader->work->slab;
    if (cursor->serial != reader->file->parsed.serial) return;
    cursor->next = next;
    cursor->room = room;
}

void pn_parsed_discard(const pn_file_reader *reader, pn_parsed *parsed) {
    if (!parsed) return;
    const pn_arena arena = parsed->arena;
    uint8_t *start = (uint8_t *)parsed;
    if (!arena.blocks) give_room_back(reader, start, (size_t)(arena.next - start) + arena.room);
    destroy(parsed);
}

void *pn_parsed_publish(const pn_file_reader *reader, pn_lazy *slot, pn_parsed *parsed) {
    if (parsed->dictionary) pn_dictionary_prepare(parsed->dictionary);
    pn_parsed *first = NULL;
    if (!atomic_compare_exchange_strong(slot, &first, parsed)) {
        pn_parsed_discard(reader, parsed);
        return first;
    }
    give_room_back(reader, parsed->arena.next, parsed->arena.room);
    pn_file *file = reader->file;
    parsed->next = atomic_exchange(&file->parsed.published, parsed);
    file->cached.size +=
        parsed->arena.size + (parsed->dictionary ? pn_array_bytes(&parsed->dictionary->values) : 0);
    return parsed;
}
