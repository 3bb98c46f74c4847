"""Heavy requests that end or change all the locks of a session."""

import math
import signal

import rig
from rows.heavy import heavy_row

LEASE_MS = 2000
OWNERS_MAX = 4 * rig.MILLION  # Just below what libenq allows one client.


def holder(scene, per_owner, mode="E", lease_ms=60_000):
    """A session with all the rows. A single owner is named "huge"."""
    return rig.clients(scene.cluster, "hold", scene.size, per_owner, mode, lease_ms)


@heavy_row(None)
def release(scene):
    def action():
        assert scene.ctl("release", "--owner", "huge", "--force")["count"] == scene.size

    with holder(scene, scene.size):
        scene.measure("An operator releases one owner that a session holds", action)


def expire(scene, what, per_owner):
    with holder(scene, per_owner, lease_ms=LEASE_MS) as process:
        scene.measure(f"A session with {what} expires, after a lease of {LEASE_MS / 1000:g} s",
                      lambda: (process.kill(), scene.wait_for(locks=0)))


@heavy_row(None)
def expiry(scene):
    expire(scene, "one owner", scene.size)


@heavy_row(None)
def expiry_of_owners(scene):
    expire(scene, "many owners", math.ceil(scene.size / OWNERS_MAX))


@heavy_row(None)
def hand_over(scene):
    def action():
        process.send_signal(signal.SIGUSR1)
        answer = process.stdout.readline()
        assert answer == f"ok {scene.size}\n", answer

    with holder(scene, scene.size) as process:
        scene.measure("One owner is handed over", action)
    scene.measure("That owner is released", lambda: scene.ctl("release", "--update-owner", "huge"))


@heavy_row(None)
def promotion(scene):
    everything = ["lock", "BENCH", "@" * 20, "--generic", "--owner", "promoter", "--mode"]
    with holder(scene, 100, "O"):
        scene.ctl(*everything, "O")
        scene.measure("A promotion ends all other O locks",
                      lambda: (scene.ctl(*everything, "R"), scene.wait_for(locks=1)))
    scene.ctl("release", "--owner", "promoter", "--force")
