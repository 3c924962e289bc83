#include "runtime.h"

#include <stdarg.h>

#define MACHINE_EXTERNAL_INTERRUPT 11
#define TRAPPED 125

extern uint32_t data_image[], data_start[], data_end[], bss_end[];

static void (*volatile handlers[32])(void);

static void put(char letter)
{
    while (uart_txfull_read()) {}
    uart_rxtx_write(letter);
}

static void put_number(uint32_t number)
{
    if (number >= 10)
        put_number(number / 10);
    put('0' + number % 10);
}

void print(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    for (; *format; format++) {
        if (*format != '%')
            put(*format);
        else if (*++format == 'u')
            put_number(va_arg(values, uint32_t));
        else
            for (const char *text = va_arg(values, const char *); *text; text++)
                put(*text);
    }
    va_end(values);
}

uint32_t now(void)
{
    timer0_update_value_write(1);
    return ~timer0_value_read();
}

void flush_caches(void)
{
    __asm__ volatile("" ::: "memory");
    flush_cpu_dcache();
#ifdef CONFIG_L2_SIZE
    /* The L2 has no command for this. Reading twice its size evicts every line, as in LiteX's flush_l2_cache. */
    for (uintptr_t offset = 0; offset < 2 * CONFIG_L2_SIZE; offset += 16)
        (void)*(volatile uint32_t *)(MAIN_RAM_BASE + offset);
#endif
    __asm__ volatile("" ::: "memory");
}

void on_interrupt(unsigned line, void (*handler)(void))
{
    irq_setmask(irq_getmask() & ~(1u << line));
    handlers[line] = handler;
    if (handler)
        irq_setmask(irq_getmask() | 1u << line);
}

__attribute__((noreturn)) static void finish(int status)
{
    while (!uart_txempty_read()) {}
    main_exit_write(status < 0 || status > 255 ? 255 : status);
    for (;;) {}
}

__attribute__((interrupt, aligned(4))) static void trap(void)
{
    uint32_t cause = csrr(mcause);
    if (cause != (1u << 31 | MACHINE_EXTERNAL_INTERRUPT)) {
        print("Exception %u at address %u\n", cause, (uint32_t)csrr(mepc));
        finish(TRAPPED);
    }
    uint32_t pending = irq_pending() & irq_getmask();
    for (unsigned line = 0; pending; line++, pending >>= 1)
        if (pending & 1)
            handlers[line]();
}

__attribute__((used)) static void start(void)
{
    for (volatile uint32_t *word = data_start; word < bss_end; word++)
        *word = word < data_end ? data_image[word - data_start] : 0;
    timer0_load_write(~0u);
    timer0_en_write(1);
    csrw(mtvec, (uintptr_t)trap);
    csrs(mie, 1u << MACHINE_EXTERNAL_INTERRUPT);
    irq_setmask(0);
    irq_setie(1);
    finish(main());
}

__attribute__((naked, section(".text.start"))) void _start(void)
{
    __asm__("la sp, stack_top\n j start");
}
