#include "write/rerun.h"

#include "base/cpu.h"
#include "write/rebase.h"

enum { MOST_RUNS = 50 };

static pennon_status follow_same_table(const pn_attempt *attempt, const pn_intervening *other,
                                       pennon_error *error) {
    const pn_transaction_kind kind = other->transaction.kind;
    const bool is_replaced = kind == PN_TRANSACTION_OVERWRITE || kind == PN_TRANSACTION_RESTORE ||
                             kind == PN_TRANSACTION_CLONE || kind == PN_TRANSACTION_UNKNOWN;
    return is_replaced ? pn_conflict_with(attempt, other, error) : PENNON_OK;
}

static pennon_status move_to_latest(pn_target *target, pn_change change, pennon_error *error) {
    pn_operation lenient = *change.operation;
    lenient.rebase = follow_same_table;
    change.operation = &lenient;
    change.is_exclusive = false;
    pn_rebase rebase = {.target = target, .change = &change};
    const pennon_status status = pn_rebase_catch_up(&rebase, error);
    if (status == PENNON_OK) {
        pn_snapshot_release(target->base);
        target->base = pn_snapshot_retain(rebase.table);
        target->branch = pn_branch_of(target->base);
    }
    pn_rebase_release(&rebase);
    return status;
}

/* A file is missing. If that is because the base has gone, this is the better message. */
static pennon_status explain_loss(const pn_snapshot *base, pennon_error *error) {
    pennon_error cause;
    if (pn_base_check(base, &cause) != PENNON_CONFLICT) return PENNON_NOT_FOUND;
    *error = cause;
    return PENNON_CONFLICT;
}

pennon_status pn_run_until_committed(pn_target *target, const pn_rerun *rerun, pennon_dataset **out,
                                     pennon_error *error) {
    pn_change change = rerun->change;
    if (rerun->skips_ahead) {
        PN_TRY(pn_change_prepare(target, &change, error));
        PN_TRY(move_to_latest(target, change, error));
    }
    for (unsigned losses = 0;; losses++) {
        const uint64_t began_ns = pn_clock_ns(), version = target->base->version;
        change = rerun->change;
        PN_TRY(pn_change_prepare(target, &change, error));
        const pennon_status status = rerun->run(rerun->user, target, &change, out, error);
        if (status == PENNON_NOT_FOUND) return explain_loss(target->base, error);
        if (status != PENNON_CONFLICT || rerun->runs_once || losses + 1 == MOST_RUNS) return status;
        if (losses) PN_TRY(pn_back_off(pn_clock_ns() - began_ns, losses, error));
        PN_TRY(move_to_latest(target, change, error));
        if (target->base->version == version) return status;
    }
}
