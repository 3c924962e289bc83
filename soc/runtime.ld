/* Code in the ROM, and variables and the stack in the SRAM. The DRAM is left to the arrays. */
INCLUDE generated/regions.ld
ENTRY(_start)

SECTIONS {
    .text : { KEEP(*(.text.start)) *(.text*) *(.rodata*) *(.srodata*) . = ALIGN(4); } > rom
    .data : { data_start = .; *(.data*) *(.sdata*) . = ALIGN(4); data_end = .; } > sram AT > rom
    .bss : { *(.bss*) *(.sbss*) *(COMMON) . = ALIGN(4); bss_end = .; } > sram
    /DISCARD/ : { *(.eh_frame*) *(.note*) }
    data_image = LOADADDR(.data);
    stack_top = ORIGIN(sram) + LENGTH(sram);
}
