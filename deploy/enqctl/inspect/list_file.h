// enqctl list --file
#pragma once

#include "deploy/enqctl/inspect/query.h"

// As list_pages. Ends the program if the file cannot be read.
void list_backup_file(Ctl *ctl, const char *path, Enq__Filter *filter, PageVisit *visit,
                      void *context);
