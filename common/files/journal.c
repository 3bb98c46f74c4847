#include "common/files/journal.h"

#include "common/base/limits.h"
#include "common/base/memory.h"

#include <stdlib.h>

enum {
    DIRECT_WRITE_BYTES_MAX = 64 * KIB
};

typedef enum {
    DRAFT_NONE,
    DRAFT_WANTED,      // It starts when the jobs of the last one have ended.
    DRAFT_COPYING,     // The snapshot is being taken.
    DRAFT_COPIED,      // The end of the snapshot waits to be written.
    DRAFT_CATCHING_UP, // Only deltas are left, so the write that requests must wait for is small.
    DRAFT_PUBLISHING,  // That write is running, in place of one to the file.
} DraftPhase;

// One file, with at most one job. The job owns `writer`, `writing` and `error` while it runs.
typedef struct {
    BlockWriter writer;
    Buffer pending;
    Buffer writing;
    bool busy;
    int error;
} Track;

struct Journal {
    Files files;
    FileKind kind;
    Path path, draft_path;
    const State *state;

    Track file;
    bool file_follows; // False from a restart until the draft has replaced it.
    uint64_t compact_at_bytes;
    Stamp latest;
    Stamp in_flight; // Durable when the running write or publication ends.
    Stamp durable;

    Track draft;
    DraftPhase phase;
    SnapshotCursor cursor;
    uint64_t snapshot_bytes;
    unsigned pending_steps;

    BlockWriter replaced; // Closing it frees its blocks, which takes long enough for its own job.
    bool closing;
};

Journal *journal_new(Files files, const char *path, FileKind kind) {
    Journal named = {.files = files,
                     .kind = kind,
                     .path = path_with(files, path, ""),
                     .draft_path = draft_path(files, path)};
    return memcpy(allocate_zeroed(sizeof named), &named, sizeof named);
}

static void track_free(Track *track) {
    block_writer_close(&track->writer);
    buffer_free(&track->pending);
    buffer_free(&track->writing);
}

void journal_free(Journal *journal) {
    if (!journal)
        return;
    track_free(&journal->file);
    track_free(&journal->draft);
    block_writer_close(&journal->replaced);
    free(journal);
}

static void begin_job(Track *track, Stamp stamp) {
    Buffer empty = track->writing;
    track->writing = track->pending;
    track->pending = empty;
    stamp_append(&track->writing, stamp);
    track->busy = true;
}

static void in_background(Journal *journal, void (*work)(void *), void (*done)(void *)) {
    journal->files.disk->in_background(journal->files.disk, work, done, journal);
}

static void end_job(Journal *journal, Track *track) {
    files_check(journal->files, track->error, "write",
                track == &journal->file ? journal->path.text : journal->draft_path.text);
    buffer_consume(&track->writing, track->writing.len);
    track->busy = false;
}

static void write_file(void *context) {
    Journal *journal = context;
    Track *track = &journal->file;
    uint64_t good_bytes = track->writer.bytes;
    track->error = block_writer_append(&track->writer, buffer_bytes(&track->writing));
    if (!track->error)
        track->error = block_writer_sync(&track->writer);
    if (track->error) {
        // After a failed sync the cache may hold what the disk never will, and the next process
        // would build on it. So the block is cut off, if the disk allows even that.
        block_writer_close(&track->writer);
        track->writer.bytes = good_bytes;
        block_writer_open(&track->writer, journal->path.text);
    }
}

static void file_written(void *context) {
    Journal *journal = context;
    end_job(journal, &journal->file);
    if (journal->file_follows)
        journal->durable = journal->in_flight;
}

// Each compaction is paid for by as many bytes of deltas as it writes of snapshot.
static void plan_compaction(Journal *journal, uint64_t compacted_bytes) {
    uint64_t growth_bytes = journal->files.disk->compaction_growth_bytes;
    if (growth_bytes == 0)
        growth_bytes = journal->kind == FILE_BACKUP ? BACKUP_GROWTH_BYTES : STORE_GROWTH_BYTES;
    journal->compact_at_bytes = compacted_bytes + MAX_OF(growth_bytes, journal->snapshot_bytes);
}

void journal_resume(Journal *journal, const StateFile *file) {
    REQUIRE(!journal->state && journal_is_idle(journal));
    Files files = journal->files;
    Track *track = &journal->file;
    journal->state = file->state;
    journal->file_follows = true;
    journal->latest = journal->in_flight = stamp_of(file->state);
    journal->snapshot_bytes = file->snapshot_bytes;
    plan_compaction(journal, file->snapshot_bytes);

    files_remove(files, journal->draft_path.text);
    track->writer = (BlockWriter){
        .disk = files.disk, .kind = journal->kind, .salt = file->salt, .bytes = file->good_bytes};
    files_check(files, block_writer_open(&track->writer, journal->path.text), "write",
                journal->path.text);
    stamp_append(&track->writing, journal->latest);
    write_file(journal);
    file_written(journal);
}

void journal_restart(Journal *journal, const State *state) {
    journal->state = state;
    journal->file_follows = false;
    journal->latest = state ? stamp_of(state) : (Stamp){0};
    journal->durable = (Stamp){0};
    journal->phase = state ? DRAFT_WANTED : DRAFT_NONE;
    buffer_free(&journal->file.pending);
    buffer_free(&journal->draft.pending);
}

static bool is_committing(const Journal *journal) {
    return journal->file.busy || journal->phase == DRAFT_PUBLISHING;
}

void journal_append(Journal *journal, Bytes deltas) {
    journal->latest = stamp_of(journal->state);
    if (journal->phase >= DRAFT_COPYING && journal->phase < DRAFT_PUBLISHING)
        buffer_append(&journal->draft.pending, deltas.data, deltas.len);
    if (!journal->file_follows && journal->phase != DRAFT_PUBLISHING)
        return;
    buffer_append(&journal->file.pending, deltas.data, deltas.len);
    // A batch that changes nothing is durable as soon as those before it are.
    if (journal->file.pending.len == 0)
        *(is_committing(journal) ? &journal->in_flight : &journal->durable) = journal->latest;
}

static int append_to_draft(Journal *journal) {
    BlockWriter *writer = &journal->draft.writer;
    int error = writer->file ? 0 : block_writer_open(writer, journal->draft_path.text);
    return error ? error : block_writer_append(writer, buffer_bytes(&journal->draft.writing));
}

static void write_draft(void *context) {
    Journal *journal = context;
    Track *track = &journal->draft;
    track->error = append_to_draft(journal);
    if (!track->error)
        track->error = block_writer_sync(&track->writer);
    if (track->error)
        journal->files.disk->remove(journal->files.disk, journal->draft_path.text);
}

static void draft_written(void *context) {
    Journal *journal = context;
    end_job(journal, &journal->draft);
}

static void close_replaced(void *context) {
    block_writer_close(&((Journal *)context)->replaced);
}

static void replaced_closed(void *context) {
    ((Journal *)context)->closing = false;
}

static void publish_draft(void *context) {
    Journal *journal = context;
    journal->draft.error = draft_publish(&journal->draft.writer, append_to_draft(journal),
                                         journal->draft_path.text, journal->path.text);
}

static void draft_published(void *context) {
    Journal *journal = context;
    end_job(journal, &journal->draft);
    journal->replaced = journal->file.writer;
    journal->file.writer = journal->draft.writer;
    journal->draft.writer = (BlockWriter){0};
    journal->closing = journal->replaced.file != NULL;
    if (journal->closing)
        in_background(journal, close_replaced, replaced_closed);
    if (journal->phase != DRAFT_PUBLISHING) // There was a restart meanwhile.
        return;
    journal->phase = DRAFT_NONE;
    journal->file_follows = true;
    journal->durable = journal->in_flight;
    plan_compaction(journal, journal->file.writer.bytes);
}

static void begin_draft(Journal *journal) {
    block_writer_close(&journal->draft.writer); // One that a restart abandoned.
    journal->draft.writer = files_new_writer(journal->files, journal->kind);
    journal->cursor = (SnapshotCursor){0};
    journal->snapshot_bytes = 0;
    journal->pending_steps = 0;
    journal->phase = DRAFT_COPYING;
}

static bool can_take_step(const Journal *journal) {
    return journal->phase == DRAFT_COPYING &&
           journal->pending_steps < SNAPSHOT_WINDOW_BYTES / SNAPSHOT_CHUNK_BYTES;
}

static void take_step(Journal *journal) {
    size_t step_bytes = journal->files.disk->compaction_step_bytes;
    Buffer *out = &journal->draft.pending;
    size_t len_before = out->len;
    if (state_file_snapshot_step(journal->kind, journal->state, &journal->cursor,
                                 step_bytes ? step_bytes : SNAPSHOT_CHUNK_BYTES, out))
        journal->phase = DRAFT_COPIED;
    journal->snapshot_bytes += out->len - len_before;
    journal->pending_steps += out->len > len_before;
}

static void advance_draft(Journal *journal) {
    Track *draft = &journal->draft;
    if (journal->phase == DRAFT_WANTED && !draft->busy && !journal->closing)
        begin_draft(journal);
    if (can_take_step(journal))
        take_step(journal);
    if (draft->busy)
        return;
    if (journal->phase == DRAFT_CATCHING_UP && !journal->file.busy) {
        journal->phase = DRAFT_PUBLISHING;
        journal->file.pending.len = 0; // The draft has these deltas too.
        journal->in_flight = journal->latest;
        begin_job(draft, journal->latest);
        in_background(journal, publish_draft, draft_published);
    } else if (journal->phase == DRAFT_COPIED ||
               (journal->phase == DRAFT_COPYING && !can_take_step(journal))) {
        if (journal->phase == DRAFT_COPIED)
            journal->phase = DRAFT_CATCHING_UP;
        journal->pending_steps = 0;
        begin_job(draft, (Stamp){0});
        in_background(journal, write_draft, draft_written);
    }
}

static void commit(Journal *journal) {
    Track *file = &journal->file;
    Disk *disk = journal->files.disk;
    journal->in_flight = journal->latest;
    begin_job(file, journal->latest);
    // A small write to memory takes less time than waking a thread for it.
    if (file->writing.len <= DIRECT_WRITE_BYTES_MAX && disk->is_in_memory &&
        disk->is_in_memory(disk, file->writer.file)) {
        write_file(journal);
        file_written(journal);
    } else {
        in_background(journal, write_file, file_written);
    }
}

bool journal_pass(Journal *journal) {
    Track *file = &journal->file;
    if (journal->file_follows && journal->phase == DRAFT_NONE && !file->busy &&
        file->writer.bytes >= journal->compact_at_bytes)
        journal->phase = DRAFT_WANTED;
    advance_draft(journal);
    if (file->pending.len > 0 && !is_committing(journal))
        commit(journal);
    return can_take_step(journal);
}

const Stamp *journal_durable(const Journal *journal) {
    return &journal->durable;
}

bool journal_is_idle(const Journal *journal) {
    return journal->phase == DRAFT_NONE && journal->file.pending.len == 0 && !journal->file.busy &&
           !journal->draft.busy && !journal->closing;
}
