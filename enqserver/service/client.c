#include "enqserver/service/client.h"

#include "common/base/memory.h"

void client_set_paused(Client *client, Platform *platform, PauseReason reason, bool paused) {
    unsigned reasons = paused ? client->pause_reasons | reason : client->pause_reasons & ~reason;
    if (!reasons != !client->pause_reasons)
        platform->set_reading(platform, client->link, !reasons);
    client->pause_reasons = reasons;
}

void client_list_add(ClientList *list, Client *client) {
    if (list->count == list->capacity) {
        list->capacity = MAX_OF(list->capacity * 2, 16);
        list->items = reallocate(list->items, list->capacity * sizeof(Client *));
    }
    list->items[list->count++] = client;
}
