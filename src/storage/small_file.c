#include "storage/small_file.h"

#include "storage/location.h"
#include "storage/store.h"

enum { MOST_BYTES = 4 << 20 };

static pennon_status locate(pn_arena *arena, const char **path) {
    PN_TRY(pn_location_absolute(arena, *path, path, NULL));
    return pn_location_is_remote(*path) ? PENNON_STORAGE : PENNON_OK;
}

static pennon_status read_whole(pn_object *file, pn_arena *arena, char **out) {
    size_t size = pn_object_size(file);
    if (size > MOST_BYTES) return PENNON_STORAGE;
    char *text = pn_arena_alloc(arena, size + 1, 1);
    if (!text) return PENNON_OUT_OF_MEMORY;
    PN_TRY(pn_object_read_ranges(file, &(pn_read){0, size, text}, 1, NULL));
    while (size && strchr(" \t\r\n", text[size - 1])) text[--size] = '\0';
    *out = text;
    return PENNON_OK;
}

pennon_status pn_small_file_read(pn_arena *arena, const char *path, char **out) {
    pn_object *file = NULL;
    PN_TRY(locate(arena, &path));
    PN_TRY(pn_store_open(NULL, path, 0, NULL, &file, NULL));
    pennon_status status = read_whole(file, arena, out);
    pn_object_close(file);
    return status;
}

pennon_status pn_small_file_changed(pn_arena *arena, const char *path, int64_t *out_ns) {
    *out_ns = 0;
    pennon_status status = locate(arena, &path);
    if (status == PENNON_OK) status = pn_store_changed(NULL, path, out_ns, NULL);
    return status == PENNON_OUT_OF_MEMORY ? status : PENNON_OK;
}
