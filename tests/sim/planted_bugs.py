"""The bugs that plant-bugs puts into a copy of the source, one at a time."""

from typing import NamedTuple


class Edit(NamedTuple):
    path: str
    right: str  # Must occur exactly once; any run of white space matches any other.
    wrong: str


BUGS: dict[str, list[Edit]] = {
    "reply-before-acknowledgement": [
        Edit("enqserver/service/outbox.c",
             "mark->batch > commit->acknowledged", "mark->batch > commit->acknowledged + 1")],
    "heartbeat-answered-alone": [
        Edit("enqserver/service/connections.c",
             "outbox_hold_result(connections->outbox, client, request->id, ENQ__RESULT__OK, "
             "NULL);",
             "refuse_now(connections, client, request->id, ENQ__RESULT__OK, NULL);")],
    "spare-acknowledges": [
        Edit("enqserver/replication/feeds.c",
             "&& peer_is_replica(feeds->peers, peer) && peer->view.is_replica && "
             "record_equal(feed->table, feeds->authority->record)",
             "")],
    "successor-left-behind": [
        Edit("enqserver/replication/adoption.c",
             "adoption->feeds->successor = adoption->spare;", "")],
    "old-epoch-still-acknowledged": [
        Edit("replicator/core/following.c", "if (!is_grantee(replicator, host, table))", "if (0)"),
        Edit("enqserver/replication/feeds.c", "&& peer->view.granted == epoch", ""),
        Edit("enqserver/replication/grants.c", "granter->view.granted > held.epoch", "false")],
    "epoch-not-synced": [
        Edit("replicator/core/granting.c",
             "memory_set_grantee(replicator, host); if (!memory_sync(replicator)) return;",
             "memory_set_grantee(replicator, host);")],
    "active-epoch-not-synced": [
        Edit("replicator/core/following.c",
             "if (!memory_sync(replicator)) return is_covered;",
             "if (ceiling_is_near && !memory_sync(replicator)) return is_covered;")],
    "saved-copy-reused": [
        Edit("replicator/core/following.c",
             "if (!state_dir_remove_copy(replicator->dir))", "if (0)")],
    "table-not-saved": [
        Edit("enqserver/replication/replica_copy.c",
             "state_dir_save(self->authority.dir, state);", "")],
    "table-dropped-too-soon": [
        Edit("enqserver/replication/grants.c",
             "replica->view.active <= state->record.epoch",
             "replica->view.granted <= state->record.epoch")],
    "replies-not-replicated": [
        Edit("common/state/sessions.c", "if (cached->id == 0) return 0;",
             "if (cached->id == 0 || lane == LANE_REPLIES) return 0;"),
        Edit("common/state/sessions.c",
             "if (deltas) write_cached(", "if (deltas && lane != LANE_REPLIES) write_cached(")],
    "undo-leaves-the-lock": [
        Edit("enqserver/service/requests.c",
             "if (reversal) waiters_lock(",
             "verdict.result = reversal ? 0 : verdict.result; if (0) waiters_lock(")],
    "lagging-spare-adopted": [
        Edit("enqserver/replication/replica_copy.c",
             "bool busy = false;",
             "bool busy = false; feeds_send_batches(&self->feeds);")],
    "old-replica-retires-after-granting": [
        Edit("replicator/core/membership.c",
             "memory->granted == request->epoch", "memory->granted >= request->epoch")],
    "restarted-replica-not-confirmed": [
        Edit("replicator/core/granting.c",
             "replicator->confirmed |= all_confirm;", "replicator->confirmed = true;")],
    "lost-swap-taken-for-won": [
        Edit("enqserver/replication/authority.c",
             "authority->swap_unresolved = false;",
             "if (authority->swap_unresolved) current = authority->change.wanted;"
             " authority->swap_unresolved = false;")],
    "empty-table-while-a-host-is-unheard": [
        Edit("replicator/core/granting.c", "if (host->view.process == 0) unheard = host;", ""),
        Edit("replicator/core/granting.c",
             "return host_is_asking(replicator, first) ? first : NULL;",
             "return best_standby(replicator, false);")],
    "no-quarantine": [
        Edit("enqserver/service/quarantine.c",
             "commit->service_us < state->quarantine_ms * US_PER_MS", "false")],
    "tokens-follow-the-wall-clock": [
        Edit("replicator/core/hosts.c", "return floor;", "return replicator->timer.now.wall_us;")],
    "hand-over-not-on-disk": [
        Edit("enqserver/service/outbox.c",
             "mark->until_backed_up |= until_backed_up;", "(void)until_backed_up;")],
    "lease-ends-early": [
        Edit("enqserver/service/live_sessions.c",
             "session->profile.lease_ms * US_PER_MS + margin_us",
             "session->profile.lease_ms * US_PER_MS / 3 + margin_us")],
    "store-not-synced": [
        Edit("common/files/journal.c",
             "if (!track->error) track->error = block_writer_sync(writer);", "")],
    "exit-when-the-disk-fails": [
        Edit("replicator/core/memory.c", "*memory = replicator->stored;",
             'platform_fail(replicator->files.platform, "cannot write");')],
    "no-space-reserved": [
        Edit("common/files/state_dir.c",
             "job->error = disk->overwrite(disk, reserve, buffer_bytes(&job->content));",
             "{ disk->remove(disk, reserve);"
             " job->error = disk->overwrite(disk, reserve, buffer_bytes(&job->content)); }")],
    "silent-while-waiting-for-the-disk": [
        Edit("common/files/files.c", "if (!keepalive.ping) {", "if (true) {")],
    "quarantine-follows-the-settings": [
        Edit("replicator/core/recovery.c", "longest_ms = replicator->memory.longest_lease_ms;",
             "longest_ms = replicator->settings.max_lease_ms;")],
    "each-end-goes-by-its-own-timeout": [
        Edit("replicator/core/hosts.c", "view->failover_timeout_ms * US_PER_MS;", "0;")],
    "epochs-granted-in-vain": [
        Edit("enqserver/replication/peers.c", "return view->active == 0;", "return true;"),
        Edit("replicator/core/granting.c", "failures < 2 ? 0 :", "true ? 0 :")],
    "release-in-one-step": [
        Edit("enqserver/table/release.c", "if (verdict.count > 0 && !clear_owners(",
             "budget_allow(&table->budget, UINT32_MAX); if (verdict.count > 0 && !clear_owners(")],
    "session-ends-in-one-step": [
        Edit("enqserver/table/release.c", "allow_request(table, NULL, 0);",
             "budget_allow(&table->budget, UINT32_MAX);")],
    "mark-not-replicated": [
        Edit("enqserver/table/sweeps.c",
             "write_mark(table->service.deltas, id, buffer_bytes(&packed));", "")],
    "marks-not-taken-over": [
        Edit("enqserver/table/sweeps.c", "if (entries_get(&table->records->marks, id))", "if (0)")],
    "scan-ignores-changed-rows": [
        Edit("enqserver/table/scanner.h", "if (id < scanner->cursor)", "if (0)")],
    "loser-lives-until-swept": [
        Edit("enqserver/table/sweeps.c", "if (promotion_deletes(table, &sweep->mark, row))",
             "if (0)")],
    "loser-not-told": [
        Edit("enqserver/table/clearing.c",
             "tell_sessions(table, id, BOTH_SLOTS, notice_cause, 0, true);", "")],
    "notices-not-counted": [
        Edit("enqserver/service/live_sessions.c", "known->notices++;",
             "known->notices += row != NULL;")],
    "hand-over-answered-before-its-sweep": [
        Edit("enqserver/service/requests.c",
             "return table_owners_are_marked(table, bytes_of(NULL, 0), "
             "request->hand_over->update_owner);", "return false;")],
    "release-counted-again": [
        Edit("enqserver/service/requests.c",
             "cache_reply(requests, ticket, &reply, outbox_encode(requests->outbox, &reply));",
             "")],
    "one-reply-to-a-late-give-up": [
        Edit("enqserver/service/postponed.c", "!has_run &&", "")],
    "warm-copy-not-checked-at-the-grant": [
        Edit("enqserver/replication/warm_copy.c",
             "warm->state->batch != batch || state_checksum(warm->state) != checksum", "false")],
    "standby-ignores-checksums": [
        Edit("enqserver/replication/warm_copy.c", "batch, warm->table != NULL);", "batch, false);"),
        Edit("enqserver/replication/warm_copy.c",
             "|| state_checksum(warm->state) != checksum", "")],
    "grant-overtakes-batches": [
        Edit("replicator/core/granting.c", "bool sends_copy = has_current_copy(replicator);",
             "bool sends_copy = has_current_copy(replicator); host->channel.deferred.len = 0;")],
    "stream-outlives-its-copy": [
        Edit("replicator/core/following.c", "relaying_end_all(replicator);", "")],
    "standby-never-fed": [
        Edit("replicator/core/replicator.c", "relaying_decide(replicator);",
             "if (!replicator->memory.is_replica) relaying_end_all(replicator);")],
    "replica-leaves-at-once": [
        Edit("replicator/core/leaving.c",
             "(is_depended_on(replicator) && may_be_relieved(replicator))", "false")],
    "replica-waits-without-a-spare": [
        Edit("replicator/core/leaving.c", "&& host->view.has_spare", "")],
    "only-the-primary-promises-relief": [
        Edit("enqserver/replication/placement.c",
             "if (peers->context->stopping ||",
             "if (peers->context->stopping || !node_leads(authority->node) ||")],
    "detached-lock-not-on-disk": [
        Edit("enqserver/table/lock.c", "table->durable_changes != durable_before;", "false;")],
    "release-not-on-disk": [
        Edit("enqserver/table/release.c", "table->durable_changes != durable_before;", "false;")],
    "retry-not-on-disk": [
        Edit("enqserver/service/requests.c", "first->durable);", "false);")],
    "only-hand-overs-mirrored": [
        Edit("common/records/records.c", "row_durable_slots(records, row) != 0;", "row->backup;")],
    "recovery-asks-no-host": [
        Edit("replicator/core/recovery.c", "(!grantee || host == grantee) &&", "false &&")],
    "nobody-is-invited-to-recover": [
        Edit("replicator/core/hosts.c", "host == replicator->recovery.invited;", "false;")],
    "lease-not-covered": [
        Edit("enqserver/service/quarantine.c", "node->longest_lease_ms = lease_ms;", ""),
        Edit("enqserver/service/outbox.c", "mark->lease_ms > commit->covered_lease_ms", "false")],
    "uptime-counts-without-a-reboot": [
        Edit("replicator/core/memory.c", "&& boot.id != memory->boot", "")],
    "caller-answered-alone": [
        Edit("enqserver/service/requests.c",
             "outbox_hold(requests->outbox, client, &reply); commit_count_request",
             "outbox_send_now(requests->outbox, client, &reply); commit_count_request")],
    "late-release-frees-a-later-grant": [
        Edit("enqserver/grpc/to_request.c",
             "body->serial = grant->serial;", "body->serial = UINT64_MAX;")],
    "caller-renews-a-later-life": [
        Edit("enqserver/grpc/to_request.c", "body->token = grant->token;", "")],
    "backup-file-misses-renewals": [
        Edit("common/records/lifetime.c", "if (is_mirrored)", "if (0)")],
    "owner-ends-early": [
        Edit("enqserver/table/expiry.c",
             "table->records->now_ms - MIN_OF(margin_ms, served_ms);",
             "table->records->now_ms + margin_ms;")],
}
