/* Bare-metal firmware for the debug build of `live_kernels.py`, as the IP that -DIP and -DBASE name. */
#include <stdio.h>

#include "system.h"

static int locked, locks;

#define IPGEN_READ32(address) bus_read(address)
#define IPGEN_WRITE32(address, value) bus_write(address, value, 4)
#define IPGEN_WRITE8(address, value) bus_write(address, value, 1)
#define IPGEN_LOCK() (locked++, locks++)
#define IPGEN_UNLOCK() (locked--)
#define IPGEN_CACHE_CLEAN(address, bytes) printf("clean %u %u, ", (unsigned)(address), (unsigned)(bytes))
#define IPGEN_CACHE_INVALIDATE(address, bytes) printf("invalidate %u %u, ", (unsigned)(address), (unsigned)(bytes))
#include "avalon.h"
#include "axi.h"

#define JOIN(ip, name) ip##_##name
#define EXPAND(ip, name) JOIN(ip, name)
#define CALL(name) EXPAND(IP, name)

static void show(ipgen_status status, const ipgen_check *check)
{
    printf("%s", status == IPGEN_OK ? "ok" : status == IPGEN_RUNNING ? "running" : status == IPGEN_FAULT ? "fault" : "bus error");
    if (check)
        printf(" in %s at %s:%u", check->kernel, check->file, (unsigned)check->line);
    printf("\n");
}

static void registers_and_records(void)
{
    CALL(settings_t) settings = {true, -5000000000, 1.25f, {{1, 2}, {3, -4}}};
    CALL(brightness_colour_t) colour = {200, 1, 100};
    CALL(look_result_t) seen;
    CALL(brightness_result_t) both;
    int32_t element = 0;

    CALL(get_curve)(BASE, 1, 0, &element);
    printf("initial %d %g %d\n", CALL(get_gain)(BASE), CALL(get_ratio)(BASE), (int)element);
    CALL(set_gain)(BASE, -300);
    CALL(set_ratio)(BASE, 1e300);
    CALL(set_settings)(BASE, settings);
    printf("table %d", CALL(set_curve)(BASE, 1, 2, -7));
    printf(" %d", CALL(set_curve)(BASE, 0, 3, 99));
    printf(" %d\n", CALL(get_curve)(BASE, 2, 0, &element));

    CALL(look_run)(BASE, 0, 0);
    CALL(look_run)(BASE, 1, 2);
    seen = CALL(look_result)(BASE);
    printf("look %d %lld %g %g\n", seen.f0, (long long)seen.f1, seen.f2, seen.f3);

    CALL(brightness_run)(BASE, 7, colour, CALL(get_settings)(BASE));
    both = CALL(brightness_result)(BASE);
    printf("brightness %u %lld\n", both.f0, (long long)both.f1);
}

static void a_running_counter(void)
{
    uint64_t last = 0;
    unsigned k, whole = 0;
    for (k = 0; k < 50; k++) {
        uint64_t now = CALL(get_ticks)(BASE);
        whole += now % STEP == 0 && now > last;
        last = now;
    }
    printf("whole %u\n", whole);
}

static void calls_and_faults(void)
{
    CALL(bump_call) call = CALL(bump_launch)(BASE, 0, 2048, 200, 200);
    ipgen_status status;

    show(CALL(bump_finish)(&call, 2), 0);
    show(CALL(bump_finish)(&call, IPGEN_FOREVER), 0);
    printf("counters %d", CALL(bump_cycles)(BASE) > 200);
    printf(" %d", CALL(bump_memory_stalls)(BASE) > 0);
    printf(" %d\n", (int)CALL(bump_pipe_stalls)(BASE));

    memory[0] = 40, memory[1] = 256;
    status = CALL(bump_run)(BASE, 0, 2048, 3, 3);
    printf("%u %u ", (unsigned)memory[512], (unsigned)memory[513]);
    show(status, CALL(bump_fault)(BASE));
    status = CALL(look_run)(BASE, 0, 3);
    show(status, CALL(look_fault)(BASE));
    status = CALL(look_run)(BASE, 0, 2);
    show(status, CALL(look_fault)(BASE));

    CALL(take_start)(BASE); /* it waits for ever, for a value that `give` never gives */
    CALL(give_run)(BASE, 0);
    status = CALL(take_wait)(BASE);
    show(status, CALL(take_fault)(BASE));
    status = CALL(staged_run)(BASE, 9);
    show(status, CALL(staged_fault)(BASE));
}

int main(void)
{
    registers_and_records();
    a_running_counter();
    calls_and_faults();
    printf("locks %d %d\n", locks > 50, locked);
    return 0;
}
