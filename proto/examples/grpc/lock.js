// Locks an order, works on it and releases it, again and again. See docs/languages.md.
//
//   node lock.js HOST,HOST CERTIFICATE_FOLDER ORDER SECONDS_OF_WORK

import { randomUUID } from "node:crypto";
import { lookup } from "node:dns/promises";
import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import grpc from "@grpc/grpc-js";
import { loadSync } from "@grpc/proto-loader";

/** @import { LocksClient } from "./types/enq/v1/Locks.js" */
/** @import { RenewResponse__Output as Answer } from "./types/enq/v1/RenewResponse.js" */

const TTL_S = 10;

/** @type {(hosts: string[], folder: string) => Promise<LocksClient>} */
async function connect(hosts, folder) {
  const schema = loadSync("lock_service.proto", { longs: String, defaults: true });
  const { Locks } = /** @type {any} */ (grpc.loadPackageDefinition(schema)).enq.v1;
  const found = await Promise.all(hosts.map((host) => lookup(host, 4)));
  const [ca, key, cert] = ["ca", "key", "cert"].map((name) => readFileSync(`${folder}/${name}.pem`));
  const target = `ipv4:${found.map(({ address }) => `${address}:3200`).join(",")}`;
  return new Locks(target, grpc.credentials.createSsl(ca, key, cert), {
    "grpc.ssl_target_name_override": "localhost", // Every host's certificate has this name.
    "grpc.service_config": readFileSync("service_config.json", "utf8"),
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.max_reconnect_backoff_ms": 1000,
    "grpc.keepalive_time_ms": 250,
    "grpc.keepalive_timeout_ms": 500,
  });
}

/**
 * @template T
 * @param {number} seconds
 * @param {(options: grpc.CallOptions, done: grpc.requestCallback<T>) => void} start
 * @returns {Promise<T>}
 */
function call(seconds, start) {
  return new Promise((resolve, reject) =>
    start({ deadline: Date.now() + seconds * 1000 }, (error, answer) =>
      answer ? resolve(answer) : reject(error)));
}

/**
 * Holds the lock while `work` runs, and renews it in the background.
 * @param {LocksClient} locks
 * @param {{name: string, argument: string}} lock
 * @param {number} waitS
 * @param {(token: bigint, check: () => void) => Promise<void>} work Calls `check` before each step.
 */
async function withLock(locks, lock, waitS, work) {
  const ttl = { seconds: TTL_S };
  let grant = { owner: randomUUID().toString(), token: "0", serial: "0" };
  let safeUntil = 0;
  /** @type {(started: number, answer: Answer) => void} */
  const accept = (started, answer) => {
    const leftMs = Number(answer.timeLeft?.seconds) * 1e3 + Number(answer.timeLeft?.nanos) / 1e6;
    grant = answer.grant ?? grant;
    safeUntil = started + 0.9 * leftMs;
  };
  const renew = async () => accept(performance.now(),
    await call(TTL_S / 2, (options, done) => locks.Renew({ grant, ttl }, options, done)));

  const request = { owner: grant.owner, locks: [lock], ttl, wait: { seconds: waitS } };
  accept(performance.now(),
    await call(waitS + 5, (options, done) => locks.Acquire(request, options, done)));
  if (safeUntil - performance.now() < TTL_S * 500) await renew(); // The wait has used it up.
  // After any other error, the next renewal may succeed.
  const renewal = setInterval(() => renew().catch((error) => {
    if (error.code === grpc.status.NOT_FOUND) safeUntil = 0;
  }), TTL_S * 200);
  try {
    await work(BigInt(grant.token), () => {
      if (performance.now() >= safeUntil) throw new Error("the lock is lost");
    });
  } finally {
    clearInterval(renewal);
    await call(TTL_S, (options, done) => locks.Release({ grant }, options, done));
  }
}

const [hosts, folder, order, seconds] = process.argv.slice(2);
const locks = await connect(hosts.split(","), folder);
for (;;) {
  await withLock(locks, { name: "ORDER", argument: order }, 30, async (token, check) => {
    // Send the token with each write, so that the store can refuse an earlier holder.
    console.log(`node begins with token ${token}`);
    for (const end = performance.now() + Number(seconds) * 1000; performance.now() < end;) {
      check();
      await sleep(2);
    }
    console.log(`node ends with token ${token}`);
  });
}
