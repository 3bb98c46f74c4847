#include "deploy/enqctl/inspect/list_file.h"

#include "common/base/clock.h"
#include "common/files/disk_posix.h"
#include "common/files/state_file.h"
#include "common/listing/list.h"

static State *read_backup(Ctl *ctl, const char *path) {
    Disk *disk = disk_posix_new(NULL);
    Bytes content;
    int error = disk->map(disk, path, &content);
    if (error)
        ctl_fail_usage(ctl, "cannot read %s: %s", path, strerror(error));
    StateFile file = state_file_parse(content, path, FILE_BACKUP);
    disk->unmap(disk, content);
    disk_posix_free(disk);
    if (!file.state)
        ctl_fail_usage(ctl, "%s", file.problem.text);
    return file.state;
}

void list_backup_file(Ctl *ctl, const char *path, Enq__Filter *filter, PageVisit *visit,
                      void *context) {
    State *state = read_backup(ctl, path);
    Enq__ListRequest request = ENQ__LIST_REQUEST__INIT;
    request.filter = filter;
    Arena arena = {0};
    for (bool goes_on = true; goes_on; arena_reset(&arena)) {
        Enq__Detail detail = ENQ__DETAIL__INIT;
        Enq__Reply reply = ENQ__REPLY__INIT;
        reply.detail = &detail;
        Answer answer = answer_begin(&reply, &arena);
        list_answer(&(Listing){state, .now = instant_now()}, &request, INSPECT_ROWS_PER_PASS_MAX,
                    &answer);
        if (reply.result != ENQ__RESULT__OK)
            ctl_fail_usage(ctl, "%s", detail.message);
        request.cursor = answer.body->list->cursor;
        goes_on = visit(context, answer.body->list) && request.cursor;
    }
    arena_free(&arena);
    state_free(state);
}
