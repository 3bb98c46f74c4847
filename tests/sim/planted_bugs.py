"""The bugs that plant-bugs puts into a copy of the source, one at a time."""

from typing import NamedTuple


class Edit(NamedTuple):
    path: str
    right: str  # Must occur exactly once; any run of white space matches any other.
    wrong: str


BUGS: dict[str, list[Edit]] = {
    "reply-before-acknowledgement": [
        Edit("enqserver/core/outbox.c",
             "mark->batch > commit->acknowledged", "mark->batch > commit->acknowledged + 1")],
    "heartbeat-answered-alone": [
        Edit("enqserver/core/clients.c",
             "ENQ__RESULT__OK, NULL); outbox_hold(server, client, &reply);",
             "ENQ__RESULT__OK, NULL); outbox_send_now(server, client, &reply);")],
    "spare-acknowledges": [
        Edit("enqserver/core/feed.c",
             "server_leads(server) && peer_is_replica(server, peer) && peer->view.is_replica &&"
             " record_equal(feed->table, server->authority.record)", "server_leads(server)")],
    "old-epoch-still-acknowledged": [
        Edit("replicator/core/following.c", "if (!is_grantee(replicator, host, table))", "if (0)"),
        Edit("enqserver/core/feed.c", "&& peer->view.granted == epoch", ""),
        Edit("enqserver/core/role.c", "granter->view.granted > held.epoch", "false")],
    "epoch-not-synced": [
        Edit("replicator/core/granting.c",
             "memory_set_grantee(replicator, host); memory_sync(replicator);",
             "memory_set_grantee(replicator, host);")],
    "active-epoch-not-synced": [
        Edit("replicator/core/following.c",
             "TOKEN_HEADROOM; memory_sync(replicator);",
             "TOKEN_HEADROOM; if (ceiling_is_near) memory_sync(replicator);")],
    "saved-copy-reused": [
        Edit("replicator/core/following.c",
             "files_remove(replicator->files, replicator->copy_path);", "(void)0;")],
    "table-not-saved": [
        Edit("enqserver/core/server.c",
             "files_write_copy(server->files, server->copy_path, server->state);", "")],
    "table-dropped-too-soon": [
        Edit("enqserver/core/role.c",
             "replica->view.active <= server->state->record.epoch",
             "replica->view.granted <= server->state->record.epoch")],
    "replies-not-replicated": [
        Edit("common/state/sessions.c", "if (memo->id == 0) return 0;",
             "if (memo->id == 0 || lane == LANE_REPLIES) return 0;"),
        Edit("common/state/sessions.c",
             "if (deltas) write_memo(", "if (deltas && lane != LANE_REPLIES) write_memo(")],
    "undo-leaves-the-lock": [
        Edit("enqserver/core/requests.c", "if (!reversal) return false;", "return reversal;")],
    "lagging-spare-adopted": [
        Edit("enqserver/core/feed.c",
             "void feeds_send_batches(Server *server) {"
             " if (adoption_holds_batches(server)) return;",
             "void feeds_send_batches(Server *server) {")],
    "old-replica-retires-after-granting": [
        Edit("replicator/core/membership.c",
             "memory->granted == request->epoch", "memory->granted >= request->epoch")],
    "restarted-replica-not-confirmed": [
        Edit("replicator/core/granting.c",
             "replicator->confirmed |= all_confirm;", "replicator->confirmed = true;")],
    "lost-swap-taken-for-won": [
        Edit("enqserver/core/authority.c",
             "authority->swap_unresolved = false;",
             "if (authority->swap_unresolved) current = authority->wanted;"
             " authority->swap_unresolved = false;")],
    "empty-table-while-a-host-is-unheard": [
        Edit("replicator/core/granting.c", "if (host->view.process == 0) unheard = host;", ""),
        Edit("replicator/core/granting.c",
             "return is_asking(replicator, first) ? first : NULL;",
             "return best_standby(replicator, false);")],
    "no-quarantine": [
        Edit("enqserver/core/requests.c",
             "MAX_OF(server->state->quarantine_ms, server->settings.max_lease_ms);", "1;")],
    "tokens-follow-the-wall-clock": [
        Edit("replicator/core/hosts.c", "return floor;", "return replicator->timer.now.wall_us;")],
    "hand-over-not-on-disk": [
        Edit("enqserver/core/outbox.c",
             "mark->until_backed_up |= until_backed_up;", "(void)until_backed_up;")],
    "lease-ends-early": [
        Edit("enqserver/core/presence.c",
             "session->profile.lease_ms * US_PER_MS + margin_us",
             "session->profile.lease_ms * US_PER_MS / 3 + margin_us")],
    "store-not-synced": [
        Edit("common/files/journal.c",
             "if (!track->error) track->error = block_writer_sync(&track->writer);"
             " if (track->error) {", "if (track->error) {")],
}
