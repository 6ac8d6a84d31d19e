/* What may be shown of the way to a table. */
#ifndef PN_PLAN_SECRETS_H
#define PN_PLAN_SECRETS_H

#include "base/error.h"

/* Whether a storage option is known to be harmless. */
bool pn_option_is_public(pennon_option option);
bool pn_catalog_option_is_public(pennon_option option);

#endif
