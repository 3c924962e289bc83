/* What firmware needs in place of LiteX's BIOS and C library, and the hooks of ipgen's drivers. Include it first. */
#ifndef RUNTIME_H
#define RUNTIME_H

#include <stdint.h>

#include <generated/csr.h>
#include <generated/mem.h>
#include <generated/soc.h>
#include <irq.h>

/* Knows %s and %u. */
void print(const char *format, ...);

/* Cycles since the start. */
uint32_t now(void);

/* Writes back and empties both caches, which an IP's own DRAM port goes past. */
void flush_caches(void);

/* Calls `handler` while that line is high. A null pointer masks it again. */
void on_interrupt(unsigned line, void (*handler)(void));

#define IPGEN_CACHE_FLUSH_ALL() flush_caches()
#define IPGEN_CLOCK() now()

/* What it returns is the simulation's exit status. */
int main(void);

#endif
