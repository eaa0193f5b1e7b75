/* Preloaded into a server, this moves its wall clock and leaves its other clocks alone.
 *
 * HOLDFAST_CLOCK_FILE names a file whose first 8 bytes are the offset in milliseconds.
 * HOLDFAST_CLOCK_STOPPED_AT instead stops the clock at a Unix time in seconds. It stops the clock since
 * boot too, or the module would see steps.
 *
 * It asks the kernel for the time and never allocates, because allocators read the clock. */

#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#define SECOND_NS INT64_C(1000000000)

static const volatile int64_t *offset_ms;
static int64_t stopped_at;

__attribute__((constructor)) static void read_environment(void) {
    const char *file = getenv("HOLDFAST_CLOCK_FILE");
    const char *stop = getenv("HOLDFAST_CLOCK_STOPPED_AT");
    if (file) {
        int descriptor = open(file, O_RDONLY);
        offset_ms = mmap(NULL, sizeof *offset_ms, PROT_READ, MAP_SHARED, descriptor, 0);
        if (offset_ms == MAP_FAILED) abort();
        close(descriptor);
    }
    if (stop) stopped_at = atoll(stop);
}

int clock_gettime(clockid_t clock, struct timespec *now) {
    int failed = syscall(SYS_clock_gettime, clock, now);
    if (stopped_at && clock == CLOCK_BOOTTIME) *now = (struct timespec){.tv_sec = 1};
    if (failed || (clock != CLOCK_REALTIME && clock != CLOCK_REALTIME_COARSE)) return failed;
    int64_t ns = stopped_at ? stopped_at * SECOND_NS : now->tv_sec * SECOND_NS + now->tv_nsec;
    if (offset_ms) ns += *offset_ms * 1000000;
    *now = (struct timespec){.tv_sec = ns / SECOND_NS, .tv_nsec = ns % SECOND_NS};
    return 0;
}

/* libc declares that `now` is never null, yet servers pass null to learn the zone alone. */
int shifted_gettimeofday(struct timeval *now, void *zone) __asm__("gettimeofday");
int shifted_gettimeofday(struct timeval *now, void *zone) {
    struct timespec exact;
    clock_gettime(CLOCK_REALTIME, &exact);
    if (now) *now = (struct timeval){.tv_sec = exact.tv_sec, .tv_usec = exact.tv_nsec / 1000};
    return zone ? syscall(SYS_gettimeofday, NULL, zone) : 0;
}

time_t time(time_t *copy) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    if (copy) *copy = now.tv_sec;
    return now.tv_sec;
}
