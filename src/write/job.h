/* The inside of a write job and of its parts. docs/writing.md defines their JSON. */
#ifndef PN_WRITE_JOB_H
#define PN_WRITE_JOB_H

#include "plan/query.h"
#include "write/fragments.h"

struct pennon_write_job {
    pn_arena arena;
    /* The way to the table, and the version that the job began at, or 0. It owns the catalog. */
    pn_pin pin;
    pennon_write_mode mode;
    pn_change change; /* prepared, and without fragments */
    pn_write_spec spec;
    pn_target *target; /* where it began; NULL for a job from JSON, which is not trusted */
};

struct pennon_write_part {
    pn_uuid_text job;
    pn_fragments fragments;
};

const pn_operation *pn_operation_of_mode(pennon_write_mode mode);

/* For all of these, `error` is not NULL. */

/* *out is the job's own target, or else `own`, which the caller releases in any case. */
PN_STATUS pn_job_find_target(const pennon_write_job *job, const pennon_job_options *options,
                             pn_target *own, const pn_target **out, pennon_error *error);
PN_STATUS pn_job_write(const pennon_write_job *job, const pennon_job_options *options,
                       pn_input *input, pn_write_progress *progress, pennon_write_part *part,
                       pennon_error *error);
PN_STATUS pn_job_commit(const pennon_write_job *job, const pennon_job_options *options,
                        const pennon_write_part *const *parts, size_t part_count,
                        pennon_dataset **out, pennon_error *error);
PN_STATUS pn_job_discard(const pennon_write_job *job, const pennon_job_options *options,
                         const pennon_write_part *const *parts, size_t part_count,
                         pennon_error *error);

#endif
