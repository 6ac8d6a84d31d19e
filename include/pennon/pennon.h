/* Pennon: an engine for Lance tables. This is the one header to include.
 *
 *   pennon_dataset_open -> pennon_plan_scan | _take | _nearest -> pennon_plan_execute -> batches
 *   one pinned version     plain data, cut into splits            all splits, or one
 *
 * write.h has the calls that make a new version.
 *
 * These rules hold for every call unless its comment says otherwise.
 *
 * Errors   A call that can fail returns a status and fills `error`, which may be NULL. After a
 *          failure no output needs freeing.
 * Handles  Each has a close function that accepts NULL. They may be closed in any order: a plan
 *          keeps its dataset alive, a stream its plan, and a batch needs nothing.
 * Threads  Contexts, catalogs, datasets, plans, joins and expressions may be shared. One thread at
 *          a time reads a stream.
 * Options  An options pointer may be NULL. Start a struct from its _INIT macro; zero is every
 *          field's default. Nothing that it points to is kept after the call.
 * Text     UTF-8, ended by a NUL. A `char **` result is freed with pennon_free(). */
#ifndef PENNON_H
#define PENNON_H

#include "pennon/arrow_c.h"
#include "pennon/catalog.h"
#include "pennon/change.h"
#include "pennon/context.h"
#include "pennon/dataset.h"
#include "pennon/expr.h"
#include "pennon/index.h"
#include "pennon/ipc.h"
#include "pennon/join.h"
#include "pennon/loader.h"
#include "pennon/maintain.h"
#include "pennon/plan.h"
#include "pennon/status.h"
#include "pennon/stream.h"
#include "pennon/write.h"

#endif
