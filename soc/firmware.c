/* Runs each IP through its generated driver, by polling and by interrupt, and checks it against the processor. */
#include "runtime.h"

#include "amplify.h"
#include "tally.h"
#include "tape.h"
#include "vadd.h"

#define N 4096
#define BINS 3001
#define MARGIN 8       /* elements on each side of an output, which must stay as they were */
#define TIMEOUT 400000 /* cycles */
#define AT(array) ((uintptr_t)(array))

/* An IP's DRAM port reaches only the DRAM, so the arrays are not ordinary variables. */
static struct {
    int32_t a[N], b[N], c[N + 2 * MARGIN];
    uint16_t keys[N];
    int16_t sound[N];
    uint8_t counts[BINS + 2 * MARGIN];
} *const dram = (void *)MAIN_RAM_BASE;

static unsigned failures;

static void check(const char *what, bool right)
{
    print("%s %s\n", right ? "ok    " : "FAILED", what);
    failures += !right;
}

static uint32_t random_word(void)
{
    static uint32_t state = 1;
    state ^= state << 13;
    state ^= state >> 17;
    return state ^= state << 5;
}

/* ---- Interrupts. A handler needs only the driver's `poll`, which also clears the line. ---- */

static volatile ipgen_status ended;

static void note(ipgen_status status)
{
    if (status != IPGEN_RUNNING)
        ended = status;
}

static void vadd_handler(void) { note(vadd_poll(VADD_CONTROL_BASE)); }
static void tally_handler(void) { note(tally_poll(TALLY_CONTROL_BASE)); }

static void tape_handler(void) /* its two kernels share a line */
{
    tape_play_poll(TAPE_CONTROL_BASE);
    note(tape_record_poll(TAPE_CONTROL_BASE));
}

static void expect_interrupt(unsigned line, void (*handler)(void))
{
    ended = IPGEN_RUNNING;
    on_interrupt(line, handler);
}

static ipgen_status await_interrupt(unsigned line)
{
    for (uint32_t begun = now(); ended == IPGEN_RUNNING && now() - begun < TIMEOUT;) {}
    on_interrupt(line, 0);
    flush_caches(); /* as the driver's `finish` would */
    return ended;
}

/* ---- A streaming kernel ---- */

static void blank_output(int length)
{
    for (int i = 0; i < length + 2 * MARGIN; i++)
        dram->c[i] = -1;
}

static bool add(int skip, int length, bool by_interrupt)
{
    int32_t *a = dram->a + skip, *c = dram->c + MARGIN;
    blank_output(length);
    vadd_enable_interrupt(VADD_CONTROL_BASE, by_interrupt);
    if (by_interrupt)
        expect_interrupt(VADD_INTERRUPT, vadd_handler);
    vadd_call call = vadd_launch(VADD_CONTROL_BASE, AT(a), AT(dram->b), AT(c), length);
    bool right = (by_interrupt ? await_interrupt(VADD_INTERRUPT) : vadd_finish(&call, TIMEOUT)) == IPGEN_OK;
    for (int i = -MARGIN; i < length + MARGIN; i++)
        right &= dram->c[MARGIN + i] == (i < 0 || i >= length ? -1 : (int32_t)((uint32_t)a[i] + dram->b[i]));
    return right;
}

/* The DRAM's address bits alone would put this pointer on `a`. */
static bool refuses_a_pointer_to_sram(void)
{
    int32_t before = dram->a[0];
    vadd_call call = vadd_launch(VADD_CONTROL_BASE, AT(dram->a), AT(dram->b), SRAM_BASE, 1);
    return vadd_finish(&call, TIMEOUT) == IPGEN_BUS_ERROR && dram->a[0] == before;
}

/* ---- A cached kernel. Its updates are single bytes, and it reads back from the DRAM what it wrote there. ---- */

static bool count(uint32_t bins, bool by_interrupt)
{
    static uint8_t expected[BINS + 2 * MARGIN];
    const int odd = MARGIN - 1;
    for (int i = 0; i < BINS + 2 * MARGIN; i++)
        dram->counts[i] = expected[i] = i;
    for (int i = 0; i < N; i++)
        expected[odd + (dram->keys[i] = random_word() % bins)]++;
    tally_enable_interrupt(TALLY_CONTROL_BASE, by_interrupt);
    if (by_interrupt)
        expect_interrupt(TALLY_INTERRUPT, tally_handler);
    tally_call call = tally_launch(TALLY_CONTROL_BASE, AT(dram->keys), AT(dram->counts + odd), N);
    bool right = (by_interrupt ? await_interrupt(TALLY_INTERRUPT) : tally_finish(&call, TIMEOUT)) == IPGEN_OK;
    for (int i = 0; i < BINS + 2 * MARGIN; i++)
        right &= dram->counts[i] == expected[i];
    return right;
}

/* ---- Streams between two IPs, and the live registers of one that never stops ---- */

static bool amplify(int16_t gain, int length, bool by_interrupt)
{
    int32_t *loud = dram->c + MARGIN;
    uint64_t energy = amplify_get_energy(AMPLIFY_CONTROL_BASE);
    blank_output(length);
    amplify_set_gain(AMPLIFY_CONTROL_BASE, gain);

    /* Nothing plays yet, so the wait must time out and leave the call running. */
    tape_record_call recording = tape_record_launch(TAPE_CONTROL_BASE, AT(loud));
    bool right = tape_record_finish(&recording, 1000) == IPGEN_RUNNING;
    if (by_interrupt)
        expect_interrupt(TAPE_INTERRUPT, tape_handler);
    tape_play_call playing = tape_play_launch(TAPE_CONTROL_BASE, AT(dram->sound), length);
    if (by_interrupt)
        right &= await_interrupt(TAPE_INTERRUPT) == IPGEN_OK;
    else
        right &= tape_play_finish(&playing, TIMEOUT) == IPGEN_OK && tape_record_finish(&recording, TIMEOUT) == IPGEN_OK;

    for (int i = -MARGIN; i < length + MARGIN; i++) {
        bool inside = 0 <= i && i < length;
        int32_t sample = inside ? dram->sound[i] * gain : 0;
        energy += sample < 0 ? -sample : sample;
        right &= dram->c[MARGIN + i] == (inside ? sample : -1);
    }
    right &= tape_record_result(TAPE_CONTROL_BASE) == (uint32_t)length;
    return right && amplify_get_gain(AMPLIFY_CONTROL_BASE) == gain && amplify_get_energy(AMPLIFY_CONTROL_BASE) == energy;
}

/* Each sample meets the old gain or the new one, and the change comes somewhere in the middle. */
static bool retune_while_playing(void)
{
    int32_t *loud = dram->c + MARGIN;
    uint64_t energy = amplify_get_energy(AMPLIFY_CONTROL_BASE);
    amplify_set_gain(AMPLIFY_CONTROL_BASE, 2);
    tape_record_call recording = tape_record_launch(TAPE_CONTROL_BASE, AT(loud));
    tape_play_call playing = tape_play_launch(TAPE_CONTROL_BASE, AT(dram->sound), N);
    for (uint32_t begun = now(); amplify_get_energy(AMPLIFY_CONTROL_BASE) == energy && now() - begun < TIMEOUT;) {}
    amplify_set_gain(AMPLIFY_CONTROL_BASE, -3);
    if (tape_play_finish(&playing, TIMEOUT) != IPGEN_OK || tape_record_finish(&recording, TIMEOUT) != IPGEN_OK)
        return false;
    int i = 0;
    while (i < N && loud[i] == dram->sound[i] * 2)
        i++;
    int change = i;
    while (i < N && loud[i] == dram->sound[i] * -3)
        i++;
    return 0 < change && change < N && i == N;
}

/* Without the caches' flushes, which take longer than the call. */
static void time_vadd(void)
{
    vadd_set_c(VADD_CONTROL_BASE, AT(dram->c));
    vadd_set_c_shape0(VADD_CONTROL_BASE, N);
    uint32_t begun = now();
    vadd_start(VADD_CONTROL_BASE);
    if (vadd_wait_for(VADD_CONTROL_BASE, TIMEOUT) == IPGEN_OK)
        print("       vadd takes %u cycles for %u elements\n", now() - begun, N);
    flush_caches();
}

int main(void)
{
    for (int i = 0; i < N; i++) {
        dram->a[i] = random_word();
        dram->b[i] = random_word();
        dram->sound[i] = random_word();
    }
    check("vadd, polled", add(0, N, false));
    time_vadd();
    check("vadd, by interrupt", add(3, 1001, true));
    check("vadd of a pointer outside the DRAM is a bus error", refuses_a_pointer_to_sram());
    check("vadd of one element", add(5, 1, false));
    check("tally of many keys, polled", count(BINS, false));
    check("tally of few keys, by interrupt", count(3, true));
    check("streams and registers, polled", amplify(30000, 1000, false));
    check("streams and registers, by interrupt", amplify(-7, 77, true));
    check("a register changes while samples flow", retune_while_playing());
    print("%u failed, in %u cycles\n", failures, now());
    return failures != 0;
}
