/* Ctrl-C during a write. The command does not die at once, as it does otherwise: the library first
 * removes the files that it has begun. A second signal ends it all the same. */
#ifndef CLI_INTERRUPT_H
#define CLI_INTERRUPT_H

#include <stdbool.h>

/* From now on SIGINT, SIGTERM and SIGHUP are only noted, and end the library's waits. */
void interrupt_defer(void);
bool interrupt_is_pending(void);
/* Dies of the signal, if one came. */
void interrupt_deliver(void);

#endif
