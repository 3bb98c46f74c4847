// From the parameters of a search to a request for the server, which does all the matching.
#pragma once

#include "deploy/enqctl/inspect/query.h"
#include "deploy/enqctl/web/request.h"

// The filter of `enqctl list`, and the words of `q`. Returns NULL, or what is wrong.
const char *search_read_list(HttpRequest *request, Arena *arena, Enq__ListRequest *list);
// False unless the search is for one name and one argument, and for nothing else.
bool search_read_key(HttpRequest *request, Arena *arena, Enq__WhyRequest *key);
