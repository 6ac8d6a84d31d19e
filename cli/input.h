/* The Arrow data that a command writes: an IPC stream or file, from a path or from a pipe. */
#ifndef CLI_INPUT_H
#define CLI_INPUT_H

#include "fail.h"

enum { INPUT_START_SIZE = 6 };

typedef struct input {
    const char *label;
    int descriptor;
    bool is_file_format;
    uint64_t size; /* 0: unknown */
    _Atomic uint64_t bytes_read;
    char start[INPUT_START_SIZE]; /* read to tell the format */
    size_t start_size;
    struct ArrowArrayStream batches;
    char failure[PENNON_MESSAGE_SIZE]; /* what ended the stream, or "" */
    int exit_status;
} input;

/* Reads the schema. *self stays where it is until the stream has been released. */
struct ArrowArrayStream input_open(input *self, const char *path);

/* Ends the program if the data has failed, which is then why nothing was committed. */
void input_require_sound(const input *self);

/* How much of it has been read, or 0 if that is not known. */
double input_share(const input *self);

#endif
