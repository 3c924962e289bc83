/* A system of two Verilated IPs, `axi` and `avalon`, and one memory, as a 32-bit processor sees it. */
#include <stdint.h>

#define AXI_BASE 0x100000u
#define AVALON_BASE 0x200000u
#define MEMORY_WORDS 1024u /* an AXI access past them gets an error response */

#ifdef __cplusplus
extern "C" {
#endif
extern uint32_t memory[MEMORY_WORDS];
void fabric_reset(void); /* it leaves the memory as it is */
void system_reset(void);
uint32_t bus_read(uint32_t address);
void bus_write(uint32_t address, uint32_t value, unsigned size);
void system_run(unsigned cycles);
int interrupt_within(uint32_t base, unsigned cycles);
#ifdef __cplusplus
}
#endif
