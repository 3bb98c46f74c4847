#!/usr/bin/python3
"""Posts records to account balances from parallel workers, with nothing but enq between them.

The balances live in one file. A worker takes a package of records, locks its accounts, reads
their balances, adds to them and writes them back. Kill the server meanwhile: the totals stay
exact. With --no-locks the workers overwrite each other, and the job exits with status 1.
"""

import argparse
import collections
import multiprocessing
import os
import random
import struct
import sys
import tempfile
import time

import enq

ACCOUNTS = 2000
BALANCE = struct.Struct("q")
Record = tuple[int, int]  # An account and an amount.


def make_records(count: int) -> list[Record]:
    generator = random.Random(0)
    return [(generator.randrange(ACCOUNTS), generator.randint(1, 1000)) for _ in range(count)]


def sum_by_account(records: list[Record]) -> collections.Counter[int]:
    sums: collections.Counter[int] = collections.Counter()
    for account, amount in records:
        sums[account] += amount
    return sums


def read_balance(ledger: int, account: int) -> int:
    return int(BALANCE.unpack(os.pread(ledger, BALANCE.size, account * BALANCE.size))[0])


def post(ledger: int, package: list[Record]) -> None:
    balances = {account: read_balance(ledger, account) for account, _ in package}
    time.sleep(0)  # Real work would let the other workers run here.
    for account, amount in package:
        balances[account] += amount
        os.pwrite(ledger, BALANCE.pack(balances[account]), account * BALANCE.size)


def work(number: int, ledger: int, packages: list[list[Record]], hosts: str | None) -> None:
    client = enq.Client(hosts, timeout=60) if hosts else None
    for done, package in enumerate(packages, 1):
        if client:
            locks = [enq.Entry("ACCOUNT", f"{account:06}") for account in dict(package)]
            with client.lock_all(locks, wait=60):
                post(ledger, package)
        else:
            post(ledger, package)
        if number == 0 and done % max(len(packages) // 10, 1) == 0:
            print(f"{100 * done // len(packages)}% posted", flush=True)
    if client:
        client.close()


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", default="127.0.0.1")
    parser.add_argument("--workers", type=int, default=5)
    parser.add_argument("--records", type=int, default=60_000)
    parser.add_argument("--package", type=int, default=20, help="records locked together")
    parser.add_argument("--no-locks", action="store_true")
    return parser.parse_args()


def main() -> int:
    options = parse_arguments()
    records = make_records(options.records)
    packages = [records[at:at + options.package] for at in range(0, len(records), options.package)]
    hosts = None if options.no_locks else options.hosts
    with tempfile.TemporaryFile() as file:
        file.truncate(ACCOUNTS * BALANCE.size)
        workers = [multiprocessing.get_context("fork").Process(
            target=work, args=(number, file.fileno(), packages[number::options.workers], hosts))
            for number in range(options.workers)]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
        balances = [read_balance(file.fileno(), account) for account in range(ACCOUNTS)]
    if any(worker.exitcode for worker in workers):
        return 2

    expected = sum_by_account(records)
    wrong = sum(balance != expected[account] for account, balance in enumerate(balances))
    print(f"{len(records)} records: total {sum(balances)}, expected {expected.total()}, "
          f"{wrong} balances wrong")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
