#include "common/files/journal.h"

#include "common/base/limits.h"
#include "common/base/memory.h"

#include <errno.h>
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

typedef enum {
    AUDIT_NONE,
    AUDIT_WANTED,  // It starts when the running write has ended.
    AUDIT_READING, // No draft may take the file's place.
    AUDIT_DONE,
} AuditPhase;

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
    bool file_follows;      // False from a restart or a failure until the draft has replaced it.
    bool file_is_displaced; // Its name was found to lead elsewhere, or nowhere.
    FileProblem failure;
    uint64_t compact_at_bytes;
    Stamp latest;
    Stamp in_flight; // Durable when the running write or publication ends.
    Stamp durable;

    Track draft;
    DraftPhase phase;
    SnapshotCursor cursor;
    uint64_t snapshot_bytes;
    unsigned pending_steps;
    bool draft_yields; // Its job gives up if another file is at the path.

    BlockWriter replaced; // Closing it frees its blocks, which takes long enough for its own job.
    bool closing;

    bool probing;
    int probe_error;
    FileProblem warning;

    AuditPhase audit;
    uint64_t audit_bytes;
    StateRecount audit_result;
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

static void end_job(Track *track) {
    buffer_consume(&track->writing, track->writing.len);
    track->busy = false;
}

static void stop_following(Journal *journal, DraftPhase phase) {
    journal->file_follows = false;
    journal->durable = (Stamp){0};
    journal->phase = journal->state ? phase : DRAFT_NONE;
    buffer_free(&journal->file.pending);
    buffer_free(&journal->draft.pending);
}

static void fail(Journal *journal, int error) {
    bool was_deleted = error == ENOENT && journal->file_follows;
    journal->file_is_displaced |= error == ENOENT || error == ESTALE;
    stop_following(journal, was_deleted ? DRAFT_WANTED : DRAFT_NONE);
    if (journal->state)
        files_note(journal->files, &journal->failure, error, "write", journal->path.text);
}

static int confirm_file(const Journal *journal) {
    const BlockWriter *writer = &journal->file.writer;
    return writer->disk->confirm(writer->disk, writer->file, journal->path.text, writer->bytes);
}

static void check_file(void *context) {
    Journal *journal = context;
    journal->file.error = confirm_file(journal);
}

static void write_file(void *context) {
    Journal *journal = context;
    Track *track = &journal->file;
    BlockWriter *writer = &track->writer;
    uint64_t good_bytes = writer->bytes;
    track->error = block_writer_append(writer, buffer_bytes(&track->writing));
    if (!track->error)
        track->error = block_writer_sync(writer);
    if (track->error) {
        // After a failed sync the cache may hold what the disk never will, and the next process
        // would build on it. So the block is cut off, if the disk allows even that.
        writer->bytes = good_bytes;
        writer->disk->cut(writer->disk, writer->file, good_bytes);
    } else {
        check_file(journal);
    }
}

static void file_written(void *context) {
    Journal *journal = context;
    end_job(&journal->file);
    if (journal->file.error)
        fail(journal, journal->file.error);
    else if (journal->file_follows)
        journal->durable = journal->in_flight;
}

// Each compaction is paid for by as many bytes of deltas as it writes of snapshot.
static void plan_compaction(Journal *journal, uint64_t compacted_bytes) {
    uint64_t growth_bytes = journal->files.disk->compaction_growth_bytes;
    if (growth_bytes == 0)
        growth_bytes = STORE_GROWTH_BYTES;
    journal->compact_at_bytes = compacted_bytes + MAX_OF(growth_bytes, journal->snapshot_bytes);
}

void journal_resume(Journal *journal, const StateFile *file) {
    REQUIRE(!journal->state && journal_is_idle(journal) && file->version == FILE_FORMAT_VERSION);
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
    files_check(files, track->error, "write", journal->path.text);
    file_written(journal);
}

void journal_restart(Journal *journal, const State *state) {
    journal->state = state;
    journal->latest = state ? stamp_of(state) : (Stamp){0};
    stop_following(journal, DRAFT_WANTED);
}

static bool is_committing(const Journal *journal) {
    return journal->file.busy || journal->phase == DRAFT_PUBLISHING;
}

// A disk that falls too far behind gets a snapshot instead, as a replica does.
static void bound_backlog(Journal *journal) {
    size_t bytes_max = journal->files.disk->backlog_bytes_max;
    bytes_max = bytes_max ? bytes_max : BACKLOG_BYTES_MAX;
    if (journal->file.pending.len > bytes_max) {
        stop_following(journal, DRAFT_WANTED);
    } else if (journal->draft.pending.len > bytes_max + SNAPSHOT_WINDOW_BYTES) {
        buffer_free(&journal->draft.pending);
        journal->phase = DRAFT_WANTED;
    }
}

void journal_append(Journal *journal, Bytes deltas) {
    bound_backlog(journal);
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
    if (journal->draft_yields && confirm_file(journal) == ESTALE)
        return ESTALE;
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
    if (track->error) {
        journal->files.disk->remove(journal->files.disk, journal->draft_path.text);
        block_writer_close(&track->writer);
    }
}

static void draft_written(void *context) {
    Journal *journal = context;
    int error = journal->draft.error;
    end_job(&journal->draft);
    if (error && !journal->file_follows) {
        fail(journal, error);
    } else if (error) {
        platform_log(journal->files.platform, LOG_TOPIC_ROLE, LOG_WARNING_LEVEL,
                     "the compaction of %s is put off: %s", journal->path.text, strerror(error));
        journal->phase = DRAFT_NONE;
        buffer_free(&journal->draft.pending);
        plan_compaction(journal, journal->compact_at_bytes);
    }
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
    if (journal->draft.error)
        block_writer_close(&journal->draft.writer);
}

static void draft_published(void *context) {
    Journal *journal = context;
    end_job(&journal->draft);
    if (journal->draft.error) {
        fail(journal, journal->draft.error);
        return;
    }
    journal->file_is_displaced = false;
    files_note(journal->files, &journal->failure, 0, NULL, NULL);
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

static bool can_begin_draft(const Journal *journal) {
    return journal->phase == DRAFT_WANTED && !journal->draft.busy && !journal->closing;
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

// A store that has taken this one's place may be another server's, and newer.
static void start_draft_job(Journal *journal, Stamp stamp, void (*work)(void *),
                            void (*done)(void *)) {
    bool replaces_own_file = journal->phase == DRAFT_PUBLISHING && journal->file_follows;
    journal->draft_yields =
        journal->kind == FILE_STATE && (journal->file_is_displaced || replaces_own_file);
    begin_job(&journal->draft, stamp);
    in_background(journal, work, done);
}

static void advance_draft(Journal *journal) {
    Track *draft = &journal->draft;
    if (can_begin_draft(journal))
        begin_draft(journal);
    if (can_take_step(journal))
        take_step(journal);
    if (draft->busy)
        return;
    if (journal->phase == DRAFT_CATCHING_UP && !journal->file.busy &&
        journal->audit != AUDIT_READING) {
        journal->phase = DRAFT_PUBLISHING;
        journal->file.pending.len = 0; // The draft has these deltas too.
        journal->in_flight = journal->latest;
        start_draft_job(journal, journal->latest, publish_draft, draft_published);
    } else if (journal->phase == DRAFT_COPIED ||
               (journal->phase == DRAFT_COPYING && !can_take_step(journal))) {
        if (journal->phase == DRAFT_COPIED)
            journal->phase = DRAFT_CATCHING_UP;
        journal->pending_steps = 0;
        start_draft_job(journal, (Stamp){0}, write_draft, draft_written);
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

static void audit_file(void *context) {
    Journal *journal = context;
    journal->audit_result =
        state_file_recount(journal->files.disk, journal->path.text, journal->audit_bytes);
}

static void file_audited(void *context) {
    ((Journal *)context)->audit = AUDIT_DONE;
}

bool journal_begin_audit(Journal *journal) {
    if (journal->audit != AUDIT_NONE || !journal->file_follows || journal->file.pending.len > 0 ||
        journal->phase == DRAFT_PUBLISHING)
        return false;
    journal->audit = AUDIT_WANTED;
    return true;
}

bool journal_take_audit(Journal *journal, StateRecount *result) {
    if (journal->audit != AUDIT_DONE)
        return false;
    journal->audit = AUDIT_NONE;
    *result = journal->audit_result;
    return true;
}

bool journal_pass(Journal *journal) {
    Track *file = &journal->file;
    if (journal->audit == AUDIT_WANTED && !file->busy) {
        journal->audit = AUDIT_READING;
        journal->audit_bytes = file->writer.bytes;
        in_background(journal, audit_file, file_audited);
    }
    if (journal->file_follows && journal->phase == DRAFT_NONE && !file->busy &&
        file->writer.bytes >= journal->compact_at_bytes)
        journal->phase = DRAFT_WANTED;
    advance_draft(journal);
    if (file->pending.len > 0 && !is_committing(journal))
        commit(journal);
    return can_take_step(journal) || can_begin_draft(journal);
}

static void probe(void *context) {
    Journal *journal = context;
    journal->probe_error = journal->files.disk->probe(journal->files.disk, journal->path.text);
}

static void probed(void *context) {
    Journal *journal = context;
    journal->probing = false;
    files_note(journal->files, &journal->warning, journal->probe_error, "write beside",
               journal->path.text);
}

void journal_check(Journal *journal) {
    if (!journal->state)
        return;
    if (!journal->probing)
        in_background(journal, probe, probed);
    journal->probing = true;
    if (!journal->file_follows && journal->phase == DRAFT_NONE) {
        journal->phase = DRAFT_WANTED;
    } else if (journal->file_follows && !is_committing(journal) && journal->file.pending.len == 0) {
        journal->in_flight = journal->latest;
        journal->file.busy = true;
        in_background(journal, check_file, file_written);
    }
}

const char *journal_failure(const Journal *journal) {
    return journal->state ? problem_text(&journal->failure) : NULL;
}

const char *journal_problem(const Journal *journal) {
    const char *failure = journal_failure(journal);
    return failure || !journal->state ? failure : problem_text(&journal->warning);
}

const Stamp *journal_durable(const Journal *journal) {
    return &journal->durable;
}

bool journal_is_idle(const Journal *journal) {
    return journal->phase == DRAFT_NONE && journal->file.pending.len == 0 && !journal->file.busy &&
           !journal->draft.busy && !journal->closing && !journal->probing &&
           journal->audit != AUDIT_READING;
}
