#include "tests/unit/table/reference_queue.h"

#include "common/base/memory.h"

static bool same_owner(const ReferenceWaiter *a, const ReferenceWaiter *b, int slot) {
    return bytes_equal(reference_owner(a->request, slot), reference_owner(b->request, slot));
}

static bool locks_contend(const ReferenceWaiter *a, const Enq__Lock *of_a, const ReferenceWaiter *b,
                          const Enq__Lock *of_b) {
    bool foreign = false;
    for (int slot = 0; slot < 2; slot++)
        foreign |= (reference_addresses(of_a, slot) || reference_addresses(of_b, slot)) &&
                   !same_owner(a, b, slot);
    return foreign && reference_overlap(of_a->name, of_a->argument, of_b) &&
           !(reference_is_shared(reference_mode(of_a)) &&
             reference_is_shared(reference_mode(of_b)));
}

static bool yields_to(const ReferenceWaiter *later, const ReferenceWaiter *earlier) {
    bool contend = false;
    for (size_t i = 0; i < later->request->n_locks; i++)
        for (size_t j = 0; j < earlier->request->n_locks; j++)
            contend |=
                locks_contend(later, later->request->locks[i], earlier, earlier->request->locks[j]);
    for (size_t i = 0; i < REFERENCE_WAITERS_MAX; i++)
        contend &= later->overtaken[i] != earlier->id;
    return contend && earlier->id < later->id;
}

// Whether one of `other`'s owners has a slot in a row that refuses the waiter.
static bool blocked_by_owners(const Reference *reference, const ReferenceWaiter *waiter,
                              const ReferenceWaiter *other) {
    for (size_t index = 0; index < reference->count; index++) {
        const ReferenceRow *row = &reference->rows[index];
        bool theirs = false;
        for (int slot = 0; slot < 2; slot++)
            theirs |= row->slots[slot].count > 0 &&
                      bytes_equal(row->slots[slot].owner, reference_owner(other->request, slot)) &&
                      !row->slots[slot].handed_over && !same_owner(waiter, other, slot);
        for (size_t i = 0; theirs && i < waiter->request->n_locks; i++)
            if (reference_refuses(row, waiter->request, waiter->request->locks[i]))
                return true;
    }
    return false;
}

// Marks those who wait for the waiter at `index`, directly or through others.
static void mark_waiting_for(const ReferenceQueue *queue, size_t index, bool *marked) {
    const ReferenceWaiter *target = &queue->waiters[index];
    for (size_t i = 0; i < queue->count; i++) {
        const ReferenceWaiter *waiter = &queue->waiters[i];
        if (!marked[i] &&
            (yields_to(waiter, target) || blocked_by_owners(queue->reference, waiter, target))) {
            marked[i] = true;
            mark_waiting_for(queue, i, marked);
        }
    }
}

size_t reference_enqueue(ReferenceQueue *queue, const ReferenceWaiter *newcomer) {
    REQUIRE(queue->count < REFERENCE_WAITERS_MAX);
    size_t index = queue->count;
    queue->waiters[index] = *newcomer;
    bool marked[REFERENCE_WAITERS_MAX] = {false};
    mark_waiting_for(queue, index, marked);
    for (size_t i = 0; i < index; i++)
        queue->waiters[index].overtaken[i] = marked[i] ? queue->waiters[i].id : 0;
    return queue->count++;
}

void reference_dequeue(ReferenceQueue *queue, size_t index) {
    for (queue->count--; index < queue->count; index++)
        queue->waiters[index] = queue->waiters[index + 1];
}

Enq__Result reference_judge_waiter(const ReferenceQueue *queue, size_t index) {
    const ReferenceWaiter *waiter = &queue->waiters[index];
    Enq__Result result = reference_try(queue->reference, &waiter->caller, waiter->request).result;
    if (reference_repeated_token(queue->reference, waiter->request))
        return result;
    for (size_t i = 0; i < index && result == ENQ__RESULT__OK; i++)
        if (yields_to(waiter, &queue->waiters[i]))
            result = ENQ__RESULT__QUEUED_AHEAD;
    return result;
}

bool reference_in_cycle(const ReferenceQueue *queue, size_t index) {
    bool marked[REFERENCE_WAITERS_MAX] = {false};
    mark_waiting_for(queue, index, marked);
    return marked[index];
}
