/*
 * The least work that a shuffle worker could do, as the yardstick of `shoal bench`.
 *
 * A client pushes 64 KiB frames over one loopback connection, and a forked server writes each with pwrite
 * and acknowledges it. The client then fetches the file back, which the server sends with sendfile. There
 * are no partitions, checksums or index.
 *
 * Usage:  baseline FILE BYTES
 * Prints: {"bytes":N,"pushSeconds":S,"fetchSeconds":S}, with BYTES rounded up to whole frames.
 */
#define _FILE_OFFSET_BITS 64
#include <arpa/inet.h>
#include <fcntl.h>
#include <inttypes.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/sendfile.h>
#endif

/* The sizes and windows are Shoal's defaults. */
enum {
  FRAME_BYTES = 64 << 10,
  PUSHES_IN_FLIGHT = 32,
  CHUNK_BYTES = 8 << 20,
  FETCHES_IN_FLIGHT = 3,
  SOURCE_BYTES = 4 << 20,
};

enum { PUSH, FETCH };

struct header {
  uint32_t kind;
  uint32_t length;
  uint64_t offset;
};

static uint64_t source[SOURCE_BYTES / sizeof(uint64_t)];
static char frame[FRAME_BYTES];

static void fail(const char *what) {
  perror(what);
  exit(1);
}

static double now_seconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* Xorshift: incompressible enough that no file system gains by it. */
static void fill_source(void) {
  uint64_t state = 0x9e3779b97f4a7c15;
  for (size_t i = 0; i < sizeof source / sizeof *source; i++) {
    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
    source[i] = state;
  }
}

static char *source_at(uint64_t offset) { return (char *)source + offset % SOURCE_BYTES; }

/* Returns 0 if the peer has closed the connection. */
static int receive(int peer, void *target, size_t length) {
  for (size_t done = 0; done < length;) {
    ssize_t count = read(peer, (char *)target + done, length - done);
    if (count < 0) fail("read");
    if (count == 0) return 0;
    done += (size_t)count;
  }
  return 1;
}

static void expect(int peer, void *target, size_t length) {
  if (receive(peer, target, length)) return;
  fputs("the connection closed early\n", stderr);
  exit(1);
}

/* A blocking write to a socket is short only if a signal handler runs, and there is none. */
static void transmit(int peer, struct header header, void *payload, size_t length) {
  struct iovec parts[] = {{&header, sizeof header}, {payload, length}};
  if (writev(peer, parts, 2) != (ssize_t)(sizeof header + length)) fail("writev");
}

static void store(int file, off_t offset, size_t length) {
  for (size_t done = 0; done < length;) {
    ssize_t count = pwrite(file, frame + done, length - done, offset + (off_t)done);
    if (count < 0) fail("pwrite");
    done += (size_t)count;
  }
}

static void send_stored(int peer, int file, off_t offset, off_t length) {
  for (off_t end = offset + length; offset < end;) {
#ifdef __APPLE__
    off_t count = end - offset;
    if (sendfile(file, peer, offset, &count, NULL, 0) < 0) fail("sendfile");
    offset += count;
#else
    if (sendfile(peer, file, &offset, (size_t)(end - offset)) <= 0) fail("sendfile");
#endif
  }
}

static void serve(int peer, int file) {
  struct header header;
  while (receive(peer, &header, sizeof header)) {
    if (header.kind == PUSH) {
      expect(peer, frame, FRAME_BYTES);
      store(file, (off_t)header.offset, FRAME_BYTES);
      transmit(peer, header, NULL, 0);
    } else {
      send_stored(peer, file, (off_t)header.offset, header.length);
    }
  }
}

static void push(int peer, uint64_t bytes) {
  uint64_t sent = 0;
  for (uint64_t acknowledged = 0; acknowledged < bytes; acknowledged += FRAME_BYTES) {
    for (; sent < bytes && sent - acknowledged < PUSHES_IN_FLIGHT * FRAME_BYTES; sent += FRAME_BYTES) {
      transmit(peer, (struct header){PUSH, FRAME_BYTES, sent}, source_at(sent), FRAME_BYTES);
    }
    struct header reply;
    expect(peer, &reply, sizeof reply);
  }
}

static void fetch(int peer, uint64_t bytes) {
  uint64_t asked = 0;
  for (uint64_t received = 0; received < bytes; received += FRAME_BYTES) {
    while (asked < bytes && asked - received <= (FETCHES_IN_FLIGHT - 1) * CHUNK_BYTES) {
      uint32_t length = bytes - asked < CHUNK_BYTES ? (uint32_t)(bytes - asked) : CHUNK_BYTES;
      transmit(peer, (struct header){FETCH, length, asked}, NULL, 0);
      asked += length;
    }
    expect(peer, frame, FRAME_BYTES);
    if (memcmp(frame, source_at(received), sizeof *source) != 0) {
      fprintf(stderr, "the frame at %" PRIu64 " is not what was pushed\n", received);
      exit(1);
    }
  }
}

static void connect_loopback(int *client, int *server) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
  struct sockaddr *generic = (struct sockaddr *)&address;
  socklen_t size = sizeof address;
  int listener = socket(AF_INET, SOCK_STREAM, 0);
  if (listener < 0 || bind(listener, generic, size) || listen(listener, 1)) fail("listen");
  if (getsockname(listener, generic, &size)) fail("getsockname");
  if ((*client = socket(AF_INET, SOCK_STREAM, 0)) < 0 || connect(*client, generic, size)) fail("connect");
  if ((*server = accept(listener, NULL, NULL)) < 0) fail("accept");
  close(listener);
  int on = 1;
  if (setsockopt(*client, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on)) fail("setsockopt");
  if (setsockopt(*server, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on)) fail("setsockopt");
}

int main(int argc, char **argv) {
  uint64_t bytes = argc == 3 ? strtoull(argv[2], NULL, 10) : 0;
  if (bytes == 0) {
    fputs("usage: baseline FILE BYTES\n", stderr);
    return 2;
  }
  bytes = (bytes + FRAME_BYTES - 1) / FRAME_BYTES * FRAME_BYTES;
  signal(SIGPIPE, SIG_IGN);

  /* Unlinked at once, so the space comes back however this ends. */
  int file = open(argv[1], O_RDWR | O_CREAT | O_EXCL, 0600);
  if (file < 0 || unlink(argv[1])) fail(argv[1]);
  int client, server;
  connect_loopback(&client, &server);

  pid_t child = fork();
  if (child < 0) fail("fork");
  if (child == 0) {
    close(client);
    serve(server, file);
    return 0;
  }
  close(server);
  close(file);

  fill_source();
  double start = now_seconds();
  push(client, bytes);
  double pushed = now_seconds();
  fetch(client, bytes);
  double fetched = now_seconds();

  close(client);
  int status;
  if (waitpid(child, &status, 0) < 0) fail("waitpid");
  if (status != 0) return 1;
  printf("{\"bytes\":%" PRIu64 ",\"pushSeconds\":%.6f,\"fetchSeconds\":%.6f}\n", bytes, pushed - start,
         fetched - pushed);
  return 0;
}
