/* A progress bar on stderr. It shows only on a terminal, and only once the work has proved long. */
#ifndef CLI_PRINT_PROGRESS_H
#define CLI_PRINT_PROGRESS_H

#include "text.h"

void progress_start(void);
/* Cheap enough to call for each batch. Does nothing before progress_start(). */
void progress_update(const pennon_counters *counters);
/* The same for a write. `share` is how much of the input is done, or 0 if that is not known. */
void progress_update_write(const pennon_write_counters *counters, double share);
void progress_update_change(const pennon_change_counters *counters);
/* The same for one stage of an index's build. */
void progress_update_index(const pennon_index_progress *progress);
/* Clears the line for other text. The next update draws the bar again. */
void progress_erase(void);

double monotonic_seconds(void);

#endif
