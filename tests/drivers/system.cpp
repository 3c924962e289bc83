#include "system.h"

#include <cstdio>
#include <cstdlib>
#include <deque>

#include "Vavalon.h"
#include "Vaxi.h"

uint32_t memory[MEMORY_WORDS];

namespace {

constexpr unsigned CYCLE_LIMIT = 200000;
constexpr uint8_t OKAY = 0, SLVERR = 2;

bool store(uint32_t word, uint32_t data, unsigned strobes) {
    for (unsigned lane = 0; lane < 4 && word < MEMORY_WORDS; lane++)
        if (strobes >> lane & 1) reinterpret_cast<uint8_t *>(memory + word)[lane] = data >> 8 * lane;
    return word < MEMORY_WORDS;
}

// `sample` sees the pins before a clock edge, and `drive` sets them after it.
struct AxiMemory {
    IData &araddr, &awaddr, &rdata, &wdata;
    CData &arlen, &arvalid, &arready, &rresp, &rlast, &rvalid, &rready;
    CData &awvalid, &awready, &wstrb, &wlast, &wvalid, &wready, &bresp, &bvalid, &bready;
    struct Beat { uint32_t word; bool last; };
    std::deque<Beat> reads{};
    std::deque<uint32_t> writes{};
    std::deque<uint8_t> responses{};

    void sample() {
        if (rvalid && rready) reads.pop_front();
        if (bvalid && bready) responses.pop_front();
        for (unsigned k = 0; arvalid && k <= arlen; k++) reads.push_back({araddr / 4 + k, k == arlen});
        if (awvalid) writes.push_back(awaddr / 4);
        if (wvalid && wready) {
            bool stored = store(writes.front()++, wdata, wstrb);
            if (wlast) writes.pop_front(), responses.push_back(stored ? OKAY : SLVERR);
        }
    }

    void drive() {
        arready = awready = 1;
        wready = !writes.empty();
        if ((bvalid = !responses.empty())) bresp = responses.front();
        if ((rvalid = !reads.empty())) {
            rresp = reads.front().word < MEMORY_WORDS ? OKAY : SLVERR;
            rdata = memory[reads.front().word % MEMORY_WORDS];
            rlast = reads.front().last;
        }
    }
};

#define AXI_PINS(p) \
    p##ARADDR, p##AWADDR, p##RDATA, p##WDATA, p##ARLEN, p##ARVALID, p##ARREADY, p##RRESP, p##RLAST, p##RVALID, \
    p##RREADY, p##AWVALID, p##AWREADY, p##WSTRB, p##WLAST, p##WVALID, p##WREADY, p##BRESP, p##BVALID, p##BREADY
#define AVM(pin) avalon.avm_mem_gmem0_0_port_0_0_rw_##pin
#define CSR(pin) avalon.csr_ring_root_avs_##pin
#define LITE(pin) axi.s_axi_control_##pin

struct System {
    VerilatedContext context;
    Vaxi axi{&context, "axi"};
    Vavalon avalon{&context, "avalon"};
    AxiMemory ports[3] = {{AXI_PINS(axi.m_axi_gmem0_)}, {AXI_PINS(axi.m_axi_gmem1_)}, {AXI_PINS(avalon.m_axi_gmem1_)}};
    std::deque<uint32_t> avalon_reads;
    uint32_t avalon_word = 0, avalon_beats = 0, cycles = 0;

    System() { reset(); }

    void reset() {
        axi.ap_rst_n = avalon.resetn = 0;
        for (int k = 0; k < 4; k++) tick();
        for (auto &port : ports) port.reads.clear(), port.writes.clear(), port.responses.clear(), port.drive();
        avalon_reads.clear(), avalon_beats = AVM(readdatavalid) = 0;
        axi.ap_rst_n = avalon.resetn = 1;
        tick();
    }

    void clock(bool level) {
        axi.ap_clk = avalon.clock = level;
        axi.eval();
        avalon.eval();
    }

    void tick() {
        if (++cycles > CYCLE_LIMIT) puts("the system hangs"), exit(1);
        clock(0);
        for (auto &port : ports) port.sample();
        for (unsigned k = 0; AVM(read) && k < AVM(burstcount); k++) avalon_reads.push_back(AVM(address) / 4 + k);
        if (AVM(write)) {
            if (!avalon_beats) avalon_word = AVM(address) / 4, avalon_beats = AVM(burstcount);
            store(avalon_word++, AVM(writedata), AVM(byteenable));
            avalon_beats--;
        }
        clock(1);
        for (auto &port : ports) port.drive();
        if ((AVM(readdatavalid) = !avalon_reads.empty())) {
            AVM(readdata) = memory[avalon_reads.front() % MEMORY_WORDS];
            avalon_reads.pop_front();
        }
    }

    // Raises `mine` until a clock edge at which `theirs` is at `level`.
    void offer(CData &mine, CData &theirs, bool level = true) {
        mine = 1;
        for (clock(0); theirs != level; clock(0)) tick();
        tick();
        mine = 0;
    }

    uint32_t read(uint32_t address) {
        if (address < AVALON_BASE) {
            LITE(ARADDR) = address - AXI_BASE;
            offer(LITE(ARVALID), LITE(ARREADY));
            while (!LITE(RVALID)) tick();
            uint32_t data = LITE(RDATA);
            offer(LITE(RREADY), LITE(RVALID));
            return data;
        }
        CSR(address) = (address - AVALON_BASE) / 8;
        CSR(byteenable) = 0xF << address % 8;
        offer(CSR(read), CSR(waitrequest), false);
        while (!CSR(readdatavalid)) tick();
        return CSR(readdata) >> 8 * (address % 8);
    }

    void write(uint32_t address, uint32_t value, unsigned size) {
        unsigned strobes = (1 << size) - 1;
        if (address < AVALON_BASE) {
            LITE(AWADDR) = address - AXI_BASE, LITE(WDATA) = value, LITE(WSTRB) = strobes;
            offer(LITE(AWVALID), LITE(AWREADY));
            offer(LITE(WVALID), LITE(WREADY));
            offer(LITE(BREADY), LITE(BVALID));
            return;
        }
        CSR(address) = (address - AVALON_BASE) / 8;
        CSR(byteenable) = strobes << address % 8;
        CSR(writedata) = uint64_t{value} << 8 * (address % 8);
        offer(CSR(write), CSR(waitrequest), false);
    }
};

System &board() {
    static System *system = new System;
    return *system;
}

}  // namespace

void fabric_reset(void) {
    board().cycles = 0;
    board().reset();
}

void system_reset(void) {
    fabric_reset();
    for (auto &word : memory) word = 0;
}

void system_run(unsigned cycles) {
    while (cycles--) board().tick();
}

uint32_t bus_read(uint32_t address) {
    if (address % 4) puts("unaligned read"), exit(1);
    return board().read(address);
}

void bus_write(uint32_t address, uint32_t value, unsigned size) {
    if (address % size) puts("unaligned write"), exit(1);
    board().write(address, value, size);
}

int interrupt_within(uint32_t base, unsigned cycles) {
    CData &line = base == AXI_BASE ? board().axi.__SYM__interrupt : board().avalon.kernel_irqs;
    do board().tick();
    while (!line && cycles--);
    return line;
}
