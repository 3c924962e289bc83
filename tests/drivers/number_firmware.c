/* Bare-metal firmware for `number_kernels.py`, as the IP that -DIP and -DBASE name. */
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

static void fixed_point(void)
{
    int16_t x[2];
    x[0] = CALL(amplify_x_encode)(-2.5), x[1] = CALL(amplify_x_encode)(1.0);
    memcpy(memory, x, sizeof x);
    printf("initial %g\n", CALL(level_decode)(CALL(get_level)(BASE)));
    CALL(set_level)(BASE, CALL(level_encode)(-0.25));
    CALL(set_weights)(BASE, 1, CALL(weights_encode)(-1.75));
    CALL(amplify_run)(BASE, 0, 1, CALL(amplify_offset_encode)(-0.125), 2);
    memcpy(x, memory, sizeof x);
    printf("amplify %g %g", CALL(amplify_x_decode)(x[0]), CALL(amplify_x_decode)(x[1]));
    printf(" %g\n", CALL(amplify_result_decode)(CALL(amplify_result)(BASE)));
}

static void show(const uint8_t *bytes, unsigned size)
{
    printf(" ");
    while (size--)
        printf("%02x", bytes[size]);
}

static void wide_integers(void)
{
    CALL(widen_big_t) big = {{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 0xFA}};
    CALL(totals_t) total = {{0x10}};
    CALL(widen_result_t) result;

    CALL(set_totals)(BASE, 1, big);
    CALL(set_totals)(BASE, 0, total);
    CALL(get_totals)(BASE, 1, &total);
    CALL(widen_run)(BASE, -4, total);
    result = CALL(widen_result)(BASE);
    printf("widen %d", result.f0);
    show(result.f1.bytes, sizeof result.f1.bytes);
    show(result.f2.bytes, sizeof result.f2.bytes);
    printf(" %g\n", CALL(widen_result_f3_decode)(result.f3));
}

static void floats(void)
{
    CALL(mirror_z_t) z = {1.5, 0.25};
    CALL(mirror_result_t) bits;
    CALL(turned_result_t) seen = CALL(get_turn)(BASE);

    printf("turn %g %g", seen.real, seen.imag);
    memory[0] = 0x40490000;
    CALL(mirror_run)(BASE, 0, 0x3C01, 0xBF81, z, 2);
    CALL(turned_run)(BASE);
    seen = CALL(turned_result)(BASE);
    bits = CALL(mirror_result)(BASE);
    printf(" %g %g\nmirror %08x %04x %04x\n", seen.real, seen.imag, (unsigned)memory[0], bits.f0, bits.f1);
}

int main(void)
{
    printf("widths %d %d %d\n", AXI_AMPLIFY_X_BITS, AXI_AMPLIFY_X_FRACTION_BITS, AVALON_TOTALS_BITS);
    fixed_point();
    wide_integers();
    floats();
    return 0;
}
