#include "outputs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "parse/file.h"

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

outputs outputs_open(char *const *paths, size_t count) {
    outputs opened = {allocate(count, sizeof(output_file)), allocate(count, sizeof *opened.streams),
                      allocate(count, sizeof *opened.names), count};
    for (size_t i = 0; i < count; i++) {
        opened.files[i] = (output_file){.path = paths[i], .descriptor = -1};
        opened.streams[i] = open_output(&opened.files[i]);
        opened.names[i] = file_label(paths[i]);
    }
    return opened;
}

pennon_stream *outputs_finish(outputs *opened, pennon_plan *plan, bool are_in_order) {
    pennon_error error;
    pennon_split_label *labels = allocate(opened->count, sizeof *labels);
    const char **texts = allocate(opened->count, sizeof *texts);
    for (size_t i = 0; are_in_order && i < opened->count; i++) {
        require(pennon_plan_split_label(plan, i, &labels[i], &error), &error);
        texts[i] = labels[i].text;
    }
    pennon_finish_options options = PENNON_FINISH_OPTIONS_INIT;
    options.labels = texts;
    options.names = opened->names;
    pennon_stream *stream;
    pennon_status status =
        pennon_plan_finish_with(plan, opened->streams, opened->count, &options, &stream, &error);
    if (status == PENNON_INVALID_ARGUMENT && strstr(error.message, PENNON_SPLIT_KEY))
        wrong_call("%s: list the files by split, and add --in-order", error.message);
    require(status, &error);
    free(texts);
    free(labels);
    return stream;
}

void outputs_close(outputs *opened) {
    for (size_t i = 0; i < opened->count; i++) close_file(&opened->files[i]);
    last_read = NULL;
    free(opened->files);
    free(opened->streams);
    free(opened->names);
}
