/* The label is one entry of the schema's metadata: pennon:split = SCAN_ID/INDEX. */
#include "outputs.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "parse/file.h"
#include "print/column.h"

#define LABEL_KEY "pennon:split"

static text label_prefix(const pennon_plan *plan) {
    pennon_error error;
    char *json;
    require(pennon_plan_to_json(plan, 0, &json, &error), &error);
    const char *id = strstr(json, "\"scan_id\": \"") + strlen("\"scan_id\": \"");
    text prefix = {0};
    put_format(&prefix, "%.*s/", (int)strcspn(id, "\""), id);
    pennon_free(json);
    return prefix;
}

static void put_count(text *out, size_t count) {
    int32_t narrow = (int32_t)count;
    put_span(out, (span){(const char *)&narrow, sizeof narrow});
}

static void put_bytes(text *out, span bytes) {
    put_count(out, bytes.size);
    put_span(out, bytes);
}

text label_output(const struct ArrowSchema *schema, const pennon_plan *plan, uint64_t split) {
    text entries = {0}, label = label_prefix(plan);
    put_format(&label, "%" PRIu64, split);
    metadata entry = metadata_of(schema);
    put_count(&entries, (size_t)entry.left + 1);
    while (metadata_next(&entry)) {
        put_bytes(&entries, entry.key);
        put_bytes(&entries, entry.value);
    }
    put_bytes(&entries, span_of(LABEL_KEY));
    put_bytes(&entries, text_span(&label));
    text_release(&label);
    return entries;
}

/* Empty if there is none. */
static text label_of(struct ArrowArrayStream *stream) {
    struct ArrowSchema schema;
    if (stream->get_schema(stream, &schema) != 0) fail(EXIT_FAILED, "out of memory");
    text label = {0};
    for (metadata entry = metadata_of(&schema); metadata_next(&entry);) {
        if (!span_is(entry.key, LABEL_KEY)) continue;
        label.size = 0; /* ours is the last */
        put_span(&label, entry.value);
    }
    schema.release(&schema);
    return label;
}

typedef struct output_file {
    const char *path;
    int descriptor; /* -1 while it is closed */
    off_t offset;
    bool is_pipe;
} output_file;

/* Outputs are read one after another, and there may be more than can be open at once. So only the
 * file that was read last stays open, and pipes. */
static output_file *last_read;

static void close_file(output_file *file) {
    if (file->descriptor >= 0) (void)close(file->descriptor);
    file->descriptor = -1;
}

static int read_output(void *user, void *into, size_t size, size_t *got) {
    output_file *file = user;
    if (last_read && last_read != file && !last_read->is_pipe) close_file(last_read);
    last_read = file;
    if (file->descriptor < 0) {
        file->descriptor = open_input(file->path);
        file->is_pipe =
            file->descriptor == STDIN_FILENO || lseek(file->descriptor, file->offset, SEEK_SET) < 0;
    }
    ssize_t count;
    while ((count = read(file->descriptor, into, size)) < 0) {
        if (errno != EINTR) return errno;
    }
    file->offset += count;
    *got = (size_t)count;
    return 0;
}

static struct ArrowArrayStream open_output(output_file *file) {
    pennon_error error;
    struct ArrowArrayStream stream;
    pennon_status status = pennon_ipc_read(read_output, file, &stream, &error);
    if (status == PENNON_CORRUPT)
        fail(EXIT_FAILED, "%s: %s; write it with 'pennon run PLAN.json --split I --format arrow'",
             file_label(file->path), error.message);
    if (status != PENNON_OK)
        fail(status == PENNON_UNSUPPORTED ? EXIT_UNSUPPORTED : EXIT_FAILED, "%s: %s",
             file_label(file->path), error.message);
    return stream;
}

static size_t split_named(text *label, text *prefix, uint64_t split_count, const char *path) {
    char *end = NULL;
    bool is_ours = span_starts_with(text_span(label), text_string(prefix));
    uint64_t split = is_ours ? strtoull(text_string(label) + prefix->size, &end, 10) : 0;
    if (!is_ours || *end || split >= split_count)
        wrong_call("%s is the output of another plan; run this plan's splits, or finish that one",
                   file_label(path));
    return split;
}

static void refuse_missing(const char *const *paths, uint64_t split_count) {
    uint64_t missing = 0, first = 0;
    for (uint64_t split = split_count; split-- > 0;) {
        if (!paths[split]) missing++, first = split;
    }
    if (missing)
        wrong_call("%" PRIu64 " of the plan's %" PRIu64 " splits %s no output here; add that of "
                   "'pennon run PLAN.json --split %" PRIu64 " --format arrow'%s",
                   missing, split_count, missing == 1 ? "has" : "have", first,
                   missing == 1 ? "" : ", and the others");
}

outputs outputs_open(const pennon_plan *plan, char *const *paths, size_t count) {
    pennon_error error;
    uint64_t split_count;
    require(pennon_plan_split_count(plan, &split_count, &error), &error);
    outputs opened = {allocate(count, sizeof(output_file)),
                      allocate(split_count, sizeof *opened.streams), count};
    const char **by_split = allocate(split_count, sizeof *by_split);
    text prefix = label_prefix(plan);
    for (size_t i = 0; i < count; i++) {
        opened.files[i] = (output_file){.path = paths[i], .descriptor = -1};
        struct ArrowArrayStream stream = open_output(&opened.files[i]);
        text label = label_of(&stream);
        size_t split = label.size ? split_named(&label, &prefix, split_count, paths[i]) : i;
        text_release(&label);
        if (split >= split_count)
            wrong_call("the plan has %" PRIu64 " splits, but there are %zu outputs; give one for "
                       "each split",
                       split_count, count);
        if (by_split[split])
            wrong_call("both %s and %s stand for split %zu; give each split's output once",
                       file_label(by_split[split]), file_label(paths[i]), split);
        by_split[split] = paths[i];
        opened.streams[split] = stream;
    }
    refuse_missing(by_split, split_count);
    free(by_split);
    text_release(&prefix);
    return opened;
}

void outputs_close(outputs *opened) {
    for (size_t i = 0; i < opened->count; i++) close_file(&opened->files[i]);
    last_read = NULL;
    free(opened->files);
    free(opened->streams);
}
