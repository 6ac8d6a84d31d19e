#include "harness/bundle.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/cursor.h"
#include "harness/check.h"

void bundle_parse(pn_bytes whole, bundle *out) {
    out->whole = whole;
    out->count = 0;
    for (pn_cursor in = pn_cursor_over(whole); in.left && out->count < BUNDLE_MOST_FILES;) {
        const char *name = (const char *)in.next;
        pn_cursor_bytes(&in, strnlen(name, in.left) + 1);
        pn_bytes content = pn_cursor_bytes(&in, pn_cursor_u32le(&in));
        if (!in.overrun) out->files[out->count++] = (bundle_file){name, content};
    }
}

void bundle_load(const char *path, bundle *out) {
    FILE *file = fopen(path, "rbe");
    if (!file) perror(path);
    REQUIRE(file && fseek(file, 0, SEEK_END) == 0);
    size_t size = (size_t)ftell(file);
    uint8_t *bytes = malloc(size + 1);
    REQUIRE(bytes && fseek(file, 0, SEEK_SET) == 0 && fread(bytes, 1, size, file) == size);
    fclose(file);
    bundle_parse((pn_bytes){bytes, size}, out);
}

const bundle_file *bundle_find(const bundle *files, const char *name) {
    for (size_t i = 0; i < files->count; i++) {
        if (strcmp(files->files[i].name, name) == 0) return &files->files[i];
    }
    return NULL;
}

size_t bundle_replace(const bundle *files, const bundle_file *file, pn_bytes content,
                      uint8_t *into) {
    size_t before = (size_t)(file->content.data - files->whole.data);
    size_t after = files->whole.size - before - file->content.size;
    memmove(into, files->whole.data, before);
    memmove(into + before + content.size, file->content.data + file->content.size, after);
    pn_store_uint(into + before - 4, content.size, 4);
    pn_copy(into + before, content.data, content.size);
    return before + content.size + after;
}

bool next_line(pn_bytes *rest, line *out) {
    const uint8_t *end = rest->size ? memchr(rest->data, '\n', rest->size) : NULL;
    if (!end) return false;
    size_t size = (size_t)(end - rest->data), kept = pn_min(size, sizeof out->text - 1);
    memcpy(out->text, rest->data, kept);
    out->text[kept] = '\0';
    *rest = (pn_bytes){end + 1, rest->size - size - 1};
    return true;
}

file_kind kind_of(const bundle_file *file) {
    static const struct {
        const char *mark;
        file_kind kind;
    } MARKS[] = {{"reply ", FILE_REPLY},          {"secrets/", FILE_CREDENTIALS},
                 {".manifest", FILE_MANIFEST},    {"_indices/", FILE_INDEX},
                 {"_deletions/", FILE_DELETIONS}, {".json", FILE_REF},
                 {"_mem_wal/", FILE_MANIFEST},    {".lance", FILE_DATA}};
    for (size_t i = 0; i < PN_COUNT(MARKS); i++) {
        if (strstr(file->name, MARKS[i].mark)) return MARKS[i].kind;
    }
    return FILE_OTHER;
}

const bundle_file *bundle_pick(const bundle *files, unsigned kinds, uint64_t pick) {
    const bundle_file *fitting[BUNDLE_MOST_FILES];
    size_t count = 0;
    for (size_t i = 0; i < files->count; i++) {
        if (kind_of(&files->files[i]) & kinds) fitting[count++] = &files->files[i];
    }
    return count ? fitting[pick % count] : NULL;
}
