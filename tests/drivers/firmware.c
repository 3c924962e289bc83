/* Bare-metal firmware for the IP that -DIP and -DBASE name. It prints what it sees. */
#include <stdio.h>
#include <string.h>

#include "system.h"

#define IPGEN_READ32(address) bus_read(address)
#define IPGEN_WRITE32(address, value) bus_write(address, value, 4)
#define IPGEN_WRITE8(address, value) bus_write(address, value, 1)
#include "avalon.h"
#include "axi.h"

#define JOIN(ip, name) ip##_##name
#define EXPAND(ip, name) JOIN(ip, name)
#define CALL(name) EXPAND(IP, name)

static const char *text(ipgen_status status)
{
    return status == IPGEN_OK ? "ok" : status == IPGEN_RUNNING ? "running" : "bus error";
}

int main(void)
{
    float filled[4];
    unsigned k;

    for (k = 0; k < 6; k++)
        memory[4 + k] = k + 1;
    printf("total %s", text(CALL(total_run)(BASE, 16, -3, true, 40000, 5000000000, 2, 3)));
    printf(" %lld\n", (long long)CALL(total_result)(BASE));

    CALL(total_set_negate)(BASE, false); /* on Avalon it shares a word with bias and step */
    CALL(total_start)(BASE);
    printf("again %s", text(CALL(total_wait)(BASE)));
    printf(" %lld\n", (long long)CALL(total_result)(BASE));

    CALL(decrement_run)(BASE, -100);
    printf("decrement %d\n", CALL(decrement_result)(BASE));

    CALL(number_range0)(BASE, 6, 3);
    CALL(number_run)(BASE, 400);
    printf("number %x %x %x %x\n", (unsigned)memory[102], (unsigned)memory[103], (unsigned)memory[105], (unsigned)memory[106]);

    printf("outside %s\n", text(CALL(fill_run)(BASE, 4 * MEMORY_WORDS, 0.0f, 0.0, 3)));
    printf("fill %s", text(CALL(fill_run)(BASE, 800, -1.5f, 1e300, 3)));
    memcpy(filled, memory + 200, sizeof filled);
    printf(" %g %g %g %g\n", filled[0], filled[2], filled[3], CALL(fill_result)(BASE));

    axi_fill_enable_interrupt(AXI_BASE, true);
    CALL(fill_set_out_shape0)(BASE, 200);
    printf("interrupt %d", interrupt_within(BASE, 0));
    CALL(fill_start)(BASE);
    printf(" %s", text(CALL(fill_poll)(BASE)));
    printf(" %d", interrupt_within(BASE, 1000));
    printf(" %s", text(CALL(fill_poll)(BASE)));
    printf(" %d\n", interrupt_within(BASE, 0));
    return 0;
}
