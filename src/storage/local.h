/* What reading and writing local files share. */
#ifndef PN_STORAGE_LOCAL_H
#define PN_STORAGE_LOCAL_H

#include "base/error.h"

bool pn_errno_is_missing(int code);
PN_STATUS pn_errno_fail(int code, pennon_error *error);

#endif
