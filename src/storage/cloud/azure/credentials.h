/* How a request to Azure is authorised, and where its tokens come from. */
#ifndef PN_STORAGE_CLOUD_AZURE_CREDENTIALS_H
#define PN_STORAGE_CLOUD_AZURE_CREDENTIALS_H

#include "storage/cloud/credentials.h"

/* In the order in which Lance prefers them. */
typedef enum pn_azure_source {
    PN_AZURE_FABRIC,
    PN_AZURE_TOKEN,
    PN_AZURE_KEY,
    PN_AZURE_WORKLOAD_IDENTITY,
    PN_AZURE_CLIENT_SECRET,
    PN_AZURE_SAS,
    PN_AZURE_CLI,
    PN_AZURE_MANAGED_IDENTITY,
} pn_azure_source;

/* For an emulator it may be PN_AZURE_KEY although none is set. */
PN_STATUS pn_azure_choose_source(const pn_settings *settings, pn_azure_source *out,
                                 pennon_error *error);

/* For the sources that the settings do not hold themselves. */
PN_STATUS pn_find_azure_credentials(pn_fetch *fetch);

#endif
