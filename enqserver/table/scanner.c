#include "enqserver/table/scanner.h"

#include "enqserver/table/layout.h"

#include <stdlib.h>

enum {
    PATTERN_NS = 2000,
    ROWS_AHEAD = 16,
};

struct Pattern {
    Search *search; // NULL once that has left the round.
    uint32_t lock;
    Probe probe;
};

void scanner_init(Scanner *scanner, Slabs *slabs) {
    *scanner = (Scanner){.changed = id_set_of(slabs)};
    TAILQ_INIT(&scanner->waiting);
    TAILQ_INIT(&scanner->in_round);
}

static void end_round(Scanner *scanner) {
    free(scanner->patterns);
    scanner->patterns = NULL;
    matcher_free(&scanner->matcher);
    scanner->cursor = 0;
    while (scanner->changed.ids.len > 0)
        id_set_pop(&scanner->changed);
}

void scanner_free(Scanner *scanner) {
    end_round(scanner);
    id_set_free(&scanner->changed);
    buffer_free(&scanner->report);
}

// ---- Joining and leaving ----

void scanner_start(Scanner *scanner, Search *search, Sought sought) {
    REQUIRE(!search->is_running && sought.lock_count > 0);
    search->sought = sought;
    search->is_running = true;
    TAILQ_INSERT_TAIL(&scanner->waiting, search, place);
}

void scanner_start_for_key(Scanner *scanner, Search *search, Bytes name, Bytes argument,
                           Sought sought) {
    search->key = reallocate(search->key, sizeof *search->key);
    *search->key = (Enq__Lock){.name = name, .argument = argument};
    sought.locks = &search->key;
    sought.lock_count = 1;
    scanner_start(scanner, search, sought);
}

static void leave(Scanner *scanner, Search *search) {
    if (search->is_in_round) {
        TAILQ_REMOVE(&scanner->in_round, search, place);
        for (uint32_t i = 0; i < search->sought.lock_count; i++) {
            scanner->patterns[search->first_pattern + i].search = NULL;
            matcher_remove(&scanner->matcher, search->first_pattern + i);
        }
    } else if (search->is_running) {
        TAILQ_REMOVE(&scanner->waiting, search, place);
    }
    search->is_running = search->is_in_round = false;
}

void search_reset(Table *table, Search *search) {
    leave(&table->scanner, search);
    if (table->scanner.reporting == search)
        table->scanner.reporting = NULL;
    buffer_free(&search->hits);
    free(search->key);
    *search = (Search){search->resume, .context = search->context};
}

// ---- Setting a round up ----

static void begin_round(Scanner *scanner) {
    uint32_t count = 0;
    for (Search *search; (search = TAILQ_FIRST(&scanner->waiting)) &&
                         count + search->sought.lock_count <= MATCHER_PATTERNS_MAX;) {
        TAILQ_REMOVE(&scanner->waiting, search, place);
        TAILQ_INSERT_TAIL(&scanner->in_round, search, place);
        search->is_in_round = true;
        search->first_pattern = count;
        count += search->sought.lock_count;
    }
    scanner->patterns = reallocate(NULL, count * sizeof(Pattern));
    scanner->pattern_count = count;
    scanner->built = scanner->compared = 0;
    matcher_init(&scanner->matcher, count);
    Search *search;
    TAILQ_FOREACH (search, &scanner->in_round, place) {
        for (uint32_t i = 0; i < search->sought.lock_count; i++) {
            scanner->patterns[search->first_pattern + i].search = search;
            scanner->patterns[search->first_pattern + i].lock = i;
        }
    }
}

static const Enq__Lock *lock_of(const Pattern *pattern) {
    return pattern->search->sought.locks[pattern->lock];
}

static void build_pattern(Table *table, uint32_t index) {
    Pattern *pattern = &table->scanner.patterns[index];
    if (!pattern->search)
        return;
    Text argument;
    REQUIRE(!argument_parse(lock_of(pattern)->argument, &argument));
    probe_init(&pattern->probe, 0, argument, 0);
    matcher_add(&table->scanner.matcher, index, lock_of(pattern)->name, &pattern->probe);
    budget_spend(&table->budget, PATTERN_NS);
}

static void add_hit(Scanner *scanner, Search *search, Hit hit) {
    buffer_append(&search->hits, &hit, sizeof hit);
    scanner->has_enough |= search->hits.len >= search->sought.enough * sizeof hit;
}

static void compare_with_earlier_locks(Table *table, uint32_t index) {
    Scanner *scanner = &table->scanner;
    const Pattern *later = &scanner->patterns[index];
    Search *search = later->search;
    uint64_t left[MATCHER_PATTERNS_MAX / 64];
    if (!search || !search->sought.collide || search->hits.len > 0 ||
        !matcher_match(&scanner->matcher, matcher_class_of_name(lock_of(later)->name),
                       later->probe.narrow, left, &table->budget.spent_ns))
        return;
    budget_spend(&table->budget, 2 * later->lock);
    for (uint32_t other = search->first_pattern; other < index; other++) {
        const Pattern *earlier = &scanner->patterns[other];
        if (!(left[other / 64] >> other % 64 & 1) ||
            !search->sought.collide(search, earlier->lock, later->lock))
            continue;
        budget_spend(&table->budget, later->probe.argument.bytes.len + POINTER_NS);
        if (bytes_equal(lock_of(earlier)->name, lock_of(later)->name) &&
            texts_overlap(earlier->probe.argument, later->probe.argument)) {
            add_hit(scanner, search, (Hit){later->lock, 0});
            return;
        }
    }
}

// ---- Reading rows ----

static bool is_hit(Table *table, Pattern *pattern, const Row *row) {
    budget_spend(&table->budget, key_compare_ns(&row->key));
    pattern->probe.name = row->key.name;
    return entry_has_text(entry_at(table, KIND_NAME, row->key.name), lock_of(pattern)->name) &&
           key_compare_argument(&row->key, &pattern->probe, true).position == END_POSITION &&
           pattern->search->sought.accept(table, pattern->search, pattern->lock, row);
}

// Rows come in runs of one name. It is valid until the table changes.
typedef struct {
    uint32_t name;
    uint8_t class;
} LastName;

static void read_row(Table *table, RowId id, LastName *last) {
    Scanner *scanner = &table->scanner;
    budget_spend(&table->budget, ITEM_READ_NS);
    const Row *row = records_row_get(table->records, id);
    if (!row)
        return;
    if (row->key.name != last->name) {
        Bytes name = entry_text(entry_at(table, KIND_NAME, row->key.name));
        *last = (LastName){row->key.name, matcher_class_of_name(name)};
        budget_spend(&table->budget, POINTER_NS);
    }
    Probe probe;
    probe_of_key(&probe, &row->key);
    if (!row->key.ascii || row->key.len > KEY_INLINE_BYTES)
        budget_spend(&table->budget, row->key.ascii ? POINTER_NS : 2 * row->key.len);
    uint64_t left[MATCHER_PATTERNS_MAX / 64];
    if (!matcher_match(&scanner->matcher, last->class, probe.narrow, left, &table->budget.spent_ns))
        return;
    for (uint32_t word = 0; word < scanner->matcher.words; word++) {
        for (uint64_t bits = left[word]; bits; bits &= bits - 1) {
            Pattern *pattern = &scanner->patterns[word * 64 + __builtin_ctzll(bits)];
            if (is_hit(table, pattern, row))
                add_hit(scanner, pattern->search, (Hit){pattern->lock, id});
        }
    }
}

static bool has_read_everything(const Table *table) {
    return table->scanner.cursor >= pool_end(&table->records->rows) &&
           table->scanner.changed.ids.len == 0;
}

static void read_rows(Table *table) {
    Scanner *scanner = &table->scanner;
    LastName last = {0};
    do {
        const Row *ahead = records_row_get(table->records, scanner->cursor + ROWS_AHEAD);
        if (ahead)
            __builtin_prefetch(key_argument(&ahead->key).data);
        // The cursor goes first: by the time that it is through, most changed rows are gone again.
        bool is_through = scanner->cursor >= pool_end(&table->records->rows);
        read_row(table, is_through ? id_set_pop(&scanner->changed) : scanner->cursor++, &last);
    } while (!scanner->has_enough && !has_read_everything(table) &&
             !budget_is_spent(&table->budget));
}

// ---- Reporting ----

typedef struct {
    Hit hit;
    uint64_t order;
} RankedHit;

static int by_lock_and_age(const void *left, const void *right) {
    const RankedHit *a = left, *b = right;
    if (a->hit.lock != b->hit.lock)
        return a->hit.lock < b->hit.lock ? -1 : 1;
    return (a->order > b->order) - (a->order < b->order);
}

// Moves the hits that still are some to the report, each once.
static void write_report(Table *table, Search *search) {
    Scanner *scanner = &table->scanner;
    const Hit *hits = (const Hit *)search->hits.data;
    size_t found = search->hits.len / sizeof *hits, count = 0;
    RankedHit *ranked = reallocate(NULL, found * sizeof *ranked);
    for (size_t i = 0; i < found; i++) {
        const Row *row = records_row_get(table->records, hits[i].row);
        Pattern *pattern = &scanner->patterns[search->first_pattern + hits[i].lock];
        if (!hits[i].row || (row && is_hit(table, pattern, row)))
            ranked[count++] = (RankedHit){hits[i], row ? row->key.order : UINT64_MAX};
    }
    qsort(ranked, count, sizeof *ranked, by_lock_and_age);
    budget_spend(&table->budget, (found + 1) * 3 * POINTER_NS);
    scanner->report.len = 0;
    for (size_t i = 0; i < count; i++)
        if (i == 0 || by_lock_and_age(&ranked[i - 1], &ranked[i]) != 0)
            buffer_append(&scanner->report, &ranked[i].hit, sizeof(Hit));
    free(ranked);
    buffer_free(&search->hits);
}

static void report(Table *table, Search *search) {
    Scanner *scanner = &table->scanner;
    write_report(table, search);
    scanner->is_last_report = has_read_everything(table);
    size_t count = scanner->report.len / sizeof(Hit);
    if (!scanner->is_last_report && !search->sought.goes_on && count < search->sought.enough) {
        buffer_append(&search->hits, scanner->report.data, scanner->report.len);
        return;
    }
    if (scanner->is_last_report || !search->sought.goes_on)
        leave(scanner, search);
    uint64_t end_ns = table->budget.end_ns;
    scanner->reporting = search;
    search->resume(search->context);
    scanner->reporting = NULL;
    table->budget.end_ns = end_ns;
}

static Search *one_with_enough(Table *table) {
    Search *search;
    TAILQ_FOREACH (search, &table->scanner.in_round, place) {
        budget_spend(&table->budget, ITEM_READ_NS);
        if (search->hits.len >= search->sought.enough * sizeof(Hit))
            break;
    }
    table->scanner.has_enough = search != NULL;
    return search;
}

void scanner_step(Table *table) {
    Scanner *scanner = &table->scanner;
    while (scanner_is_busy(scanner) && !budget_is_spent(&table->budget)) {
        Search *satisfied = scanner->has_enough ? one_with_enough(table) : NULL;
        if (!scanner->patterns)
            begin_round(scanner);
        else if (TAILQ_EMPTY(&scanner->in_round))
            end_round(scanner);
        else if (scanner->built < scanner->pattern_count)
            build_pattern(table, scanner->built++);
        else if (satisfied)
            report(table, satisfied);
        else if (scanner->compared < scanner->pattern_count)
            compare_with_earlier_locks(table, scanner->compared++);
        else if (!has_read_everything(table))
            read_rows(table);
        else
            report(table, TAILQ_FIRST(&scanner->in_round));
    }
}
