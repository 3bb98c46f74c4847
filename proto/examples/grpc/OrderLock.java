// Locks an order, works on it and releases it, again and again. See docs/languages.md.
//
//   java OrderLock HOST,HOST CERTIFICATE_FOLDER ORDER SECONDS_OF_WORK

import static java.util.concurrent.TimeUnit.MILLISECONDS;

import com.google.gson.Gson;
import com.google.gson.reflect.TypeToken;
import com.google.protobuf.Duration;
import enq.v1.*;
import io.grpc.*;
import io.grpc.netty.GrpcSslContexts;
import io.grpc.netty.NettyChannelBuilder;
import java.io.File;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.*;
import java.util.concurrent.*;
import java.util.function.Function;

/** Holds the lock for a try block, and renews it in the background. */
public final class OrderLock implements AutoCloseable {
  private static final long TTL_MS = 10_000;
  private static final ScheduledExecutorService RENEWALS = Executors.newScheduledThreadPool(4, job -> {
    Thread thread = new Thread(job);
    thread.setDaemon(true);
    return thread;
  });

  private final ManagedChannel channel;
  private final Future<?> renewal;
  private volatile Grant grant;
  private volatile long safeUntil;

  public static ManagedChannel connect(String[] hosts, File folder) throws IOException {
    var addresses = Arrays.stream(hosts)
        .map(host -> new EquivalentAddressGroup(new InetSocketAddress(host, 3200))).toList();
    NameResolverRegistry.getDefaultRegistry().register(new NameResolverProvider() {
      @Override protected boolean isAvailable() { return true; }
      @Override protected int priority() { return 0; }
      @Override public String getDefaultScheme() { return "enq"; }
      @Override public NameResolver newNameResolver(URI target, NameResolver.Args args) {
        return !"enq".equals(target.getScheme()) ? null : new NameResolver() {
          // Every host's certificate has this name.
          @Override public String getServiceAuthority() { return "localhost"; }
          @Override public void shutdown() {}
          @Override public void start(Listener2 listener) {
            listener.onResult(ResolutionResult.newBuilder().setAddresses(addresses).build());
          }
        };
      }
    });
    return NettyChannelBuilder.forTarget("enq:///cluster")
        .sslContext(GrpcSslContexts.forClient().protocols("TLSv1.3")
            .trustManager(new File(folder, "ca.pem"))
            .keyManager(new File(folder, "cert.pem"), new File(folder, "key.pem")).build())
        .defaultServiceConfig(new Gson().fromJson(Files.readString(Path.of("service_config.json")),
            new TypeToken<Map<String, Object>>() {}))
        .keepAliveTime(10_000, MILLISECONDS).keepAliveTimeout(1000, MILLISECONDS)
        .build();
  }

  public OrderLock(ManagedChannel channel, String order, long patienceMs) {
    this.channel = channel;
    var request = AcquireRequest.newBuilder().setOwner(UUID.randomUUID().toString())
        .addLocks(Lock.newBuilder().setName("ORDER").setArgument(order)).setTtl(duration(TTL_MS));
    long end = now() + patienceMs;
    // A frozen host is noticed only after the wait, so the first waits are short.
    for (long waitMs = 250; grant == null; waitMs *= 2) {
      long started = now();
      waitMs = Math.max(0, Math.min(waitMs, end - started));
      request.setWait(duration(waitMs));
      try {
        var answer = call(locks -> locks.acquire(request.build()), waitMs, end);
        accept(started, answer.getGrant(), answer.getTimeLeft());
      } catch (StatusRuntimeException error) {
        if (error.getStatus().getCode() != Status.Code.ABORTED || now() >= end) throw error;
      }
    }
    if (safeUntil - now() < TTL_MS / 2) renew(); // The wait has used it up.
    renewal = RENEWALS.scheduleWithFixedDelay(() -> {
      try {
        renew();
      } catch (StatusRuntimeException error) { // After any other error, the next may succeed.
        if (error.getStatus().getCode() == Status.Code.NOT_FOUND) safeUntil = Long.MIN_VALUE;
      }
    }, TTL_MS / 5, TTL_MS / 5, MILLISECONDS);
  }

  public long token() { return grant.getToken(); }

  /** Call this before each step of the work. */
  public void check() {
    if (now() >= safeUntil) throw new IllegalStateException("the lock is lost");
  }

  @Override public void close() {
    renewal.cancel(false);
    call(locks -> locks.release(ReleaseRequest.newBuilder().setGrant(grant).build()), 0, now() + TTL_MS);
  }

  private void renew() {
    long started = now();
    var request = RenewRequest.newBuilder().setGrant(grant).setTtl(duration(TTL_MS)).build();
    var answer = call(locks -> locks.renew(request), 0, started + TTL_MS / 2);
    accept(started, answer.getGrant(), answer.getTimeLeft());
  }

  private void accept(long started, Grant latest, Duration left) {
    grant = latest;
    safeUntil = started + (left.getSeconds() * 1000 + left.getNanos() / 1_000_000) * 9 / 10;
  }

  // Repeats a call until `end`. Keepalive takes 10 s to notice a frozen host, and the pause between
  // attempts to connect grows to 2 minutes. So this connects anew when an answer is a second late.
  private <T> T call(Function<LocksGrpc.LocksBlockingStub, T> method, long waitMs, long end) {
    while (true) {
      try {
        return method.apply(
            LocksGrpc.newBlockingStub(channel).withDeadlineAfter(waitMs + 1000, MILLISECONDS));
      } catch (StatusRuntimeException error) {
        Status.Code code = error.getStatus().getCode();
        boolean isLate = code == Status.Code.DEADLINE_EXCEEDED;
        if (!isLate && code != Status.Code.UNAVAILABLE || now() >= end) throw error;
        if (isLate && channel.getState(false) == ConnectivityState.READY) channel.enterIdle();
        else channel.resetConnectBackoff();
      }
    }
  }

  private static long now() { return System.nanoTime() / 1_000_000; }

  private static Duration duration(long ms) {
    return Duration.newBuilder().setSeconds(ms / 1000).setNanos((int) (ms % 1000) * 1_000_000).build();
  }

  public static void main(String[] args) throws IOException, InterruptedException {
    ManagedChannel channel = connect(args[0].split(","), new File(args[1]));
    while (true) {
      try (var lock = new OrderLock(channel, args[2], 30_000)) {
        // Send the token with each write, so that the store can refuse an earlier holder.
        System.out.println("java begins with token " + lock.token());
        for (double end = now() + 1000 * Double.parseDouble(args[3]); now() < end; Thread.sleep(2)) {
          lock.check();
        }
        System.out.println("java ends with token " + lock.token());
      }
    }
  }
}
