// Reading an HTTP request.
#pragma once

#include "common/net/address.h"

typedef struct MHD_Connection HttpRequest;

// Both are NULL if there is none.
const char *request_header(HttpRequest *request, const char *name);
const char *request_parameter(HttpRequest *request, const char *name);

// Whether the Host header is the address that was dialled, or in the comma-separated list. Without
// this check, any web site could point a name of its own at this address and read the locks.
bool request_is_for_us(HttpRequest *request, const char *allowed_hosts);
// Whether a browser says that another site made it. That site could not read the answer, but it
// could time it.
bool request_is_cross_site(HttpRequest *request);

void format_own_address(int socket, char text[ADDRESS_TEXT_BYTES]);
