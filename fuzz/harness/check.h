/* What the library promises whatever it reads. A broken promise aborts, as a crash would. */
#ifndef FUZZ_CHECK_H
#define FUZZ_CHECK_H

#include "base/common.h"
#include "pennon/pennon.h"

_Noreturn void broken(const char *file, int line, const char *what);
#define REQUIRE(condition) ((condition) ? (void)0 : broken(__FILE__, __LINE__, #condition))

/* Whether the call succeeded. Otherwise its error must be clear: of the same status, with a message
 * in UTF-8, and not for want of memory, which small inputs cannot use up. */
bool succeeded(pennon_status status, const pennon_error *error);

/* A bit for each status of failure that succeeded() has seen since this was last called. */
unsigned take_failures(void);

/* Text that the library made must be UTF-8. Frees it. */
void check_text(char *text);

/* Reads every byte, so that ASan sees a short buffer. */
void touch(const void *buffer, uint64_t size);

/* The batch must be valid Arrow. Every byte of it is touched. */
void check_batch(const struct ArrowSchema *schema, const struct ArrowArray *batch);

#endif
