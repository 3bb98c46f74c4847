#include "common/files/access.h"

#include <errno.h>
#include <stdio.h>

Path path_with(Files files, const char *path, const char *suffix) {
    Path result;
    if (snprintf(result.text, sizeof result.text, "%s%s", path, suffix) >= (int)sizeof result.text)
        files_check(files, ENAMETOOLONG, "use", path);
    return result;
}

Path draft_path(Files files, const char *path) {
    return path_with(files, path, ".new");
}

void files_check(Files files, int error, const char *verb, const char *path) {
    if (error)
        platform_fail(files.platform, "cannot %s %s: %s", verb, path, strerror(error));
}

void files_note(Files files, FileProblem *problem, int error, const char *verb, const char *path) {
    if (!error) {
        if (problem_text(problem))
            platform_log(files.platform, LOG_TOPIC_ROLE, LOG_INFO_LEVEL, "no longer a problem: %s",
                         problem->text);
        problem->text[0] = '\0';
        return;
    }
    FileProblem found;
    snprintf(found.text, sizeof found.text, "cannot %s %s: %s", verb, path,
             error == ESTALE ? "something else has changed or replaced it" : strerror(error));
    if (strcmp(found.text, problem->text) != 0)
        platform_log(files.platform, LOG_TOPIC_ROLE, LOG_WARNING_LEVEL, "%s", found.text);
    *problem = found;
}

static bool map_if_present(Files files, const char *path, Bytes *content) {
    int error = files.disk->map(files.disk, path, content);
    if (error == ENOENT)
        return false;
    files_check(files, error, "read", path);
    return true;
}

bool files_exist(Files files, const char *path) {
    Bytes content;
    if (!map_if_present(files, path, &content))
        return false;
    files.disk->unmap(files.disk, content);
    return true;
}

Path files_set_aside(Files files, const char *path) {
    Path aside = path_with(files, path, ".damaged");
    for (unsigned number = 2; files_exist(files, aside.text); number++) {
        char suffix[32];
        snprintf(suffix, sizeof suffix, ".damaged.%u", number);
        aside = path_with(files, path, suffix);
    }
    files_check(files, files.disk->rename(files.disk, path, aside.text), "set aside", path);
    return aside;
}

bool files_begin_reading(Files files, const char *path, FileKind kind, BlockReader *reader) {
    Bytes content;
    if (!map_if_present(files, path, &content))
        return false;
    *reader = block_reader_of(content, kind);
    if (reader->status == BLOCKS_LATER_VERSION) {
        files.disk->unmap(files.disk, content);
        platform_fail(files.platform,
                      "%s is in a file format later than %d: run the version of enq that wrote it",
                      path, FILE_FORMAT_VERSION);
    }
    return true;
}

FileProblem reading_problem(const BlockReader *reader, const char *path) {
    FileProblem problem;
    if (reader->status == BLOCKS_FOREIGN)
        snprintf(problem.text, sizeof problem.text,
                 "%s is damaged, or another kind of file: its header is wrong", path);
    else
        snprintf(problem.text, sizeof problem.text, "%s is damaged: %s at byte %zu of %zu", path,
                 reader->status == BLOCKS_END       ? "it ends too early"
                 : reader->status == BLOCKS_DAMAGED ? "a checksum fails"
                                                    : "its content is wrong in the block that ends",
                 reader->offset, reader->content.len);
    return problem;
}

BlockWriter files_new_writer(Files files, FileKind kind) {
    return (BlockWriter){
        .disk = files.disk, .kind = kind, .salt = files.platform->random(files.platform)};
}

int draft_publish(BlockWriter *writer, int error, const char *draft, const char *path) {
    Disk *disk = writer->disk;
    if (!error)
        error = block_writer_sync(writer);
    if (!error)
        error = disk->rename(disk, draft, path);
    if (error)
        disk->remove(disk, draft);
    return error;
}
