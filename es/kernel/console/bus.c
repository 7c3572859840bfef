/* Which chip an address reaches, and the TIA as the processor sees it. */
#undef NDEBUG /* which Python's flags define */
#include <assert.h>

#include "machine.h"

void bus_flush(Console *console) {
    Log *log = console->log;
    assert(log->end - log->writes <= MAX_WRITES); /* no sanitizer sees an overrun within a struct */
    log->clock = CLOCKS_PER_CYCLE * folded_cycle(console->last_access);
    console->tia_run(&console->machine.tia, &console->display, console->applied, log->end,
                     log->clock, &console->screens[console->turn], console->paints);
    console->applied = log->end;
}

static uint8_t tia_read(Console *console, unsigned address, uint8_t bus) {
    if (address >= INPT0) return read_input(console, address, console->machine.cycle, bus);
    note_read(console, console->machine.cycle);
    bus_flush(console);
    return (console->machine.tia.collisions >> 2 * address & 3) << 6 | (bus & 0x3F);
}

static void tia_write(Console *console, unsigned address, uint8_t value, bool follows_write) {
    Machine *machine = &console->machine;
    *console->log->end++ = (TiaWrite){folded_cycle(machine->cycle), address, value};
    if (machine->cycle >= console->overrun) machine->frame_is_over = true;
    if (address == VSYNC && value & 2) {
        machine->vsync_ends = (uint32_t)ale_clock(machine) + LINE_CLOCKS;
    } else if (address == VSYNC && ale_clock(machine) >= machine->vsync_ends) {
        machine->vsync_ends = INT32_MAX;
        machine->frame_is_over = true;
    } else if (address == VBLANK) {
        controllers_dump(console, value & 0x80);
    } else if (address == WSYNC && !follows_write) { /* only a read can halt the processor */
        machine->cycle = next_line_start(machine->cycle);
    }
}

uint8_t bus_read(Console *console, unsigned address, uint8_t bus) {
    if (address & 0x1000) return cartridge_read(console, address);
    if (!(address & 0x80)) return tia_read(console, address % TIA_READ_ADDRESSES, bus);
    if (address & 0x200) return riot_read(console, address);
    return console->machine.memory[address % RAM_SIZE];
}

void bus_write(Console *console, unsigned address, uint8_t value, bool follows_write) {
    if (address & 0x1000) cartridge_write(console, address, value);
    else if (!(address & 0x80))
        tia_write(console, address % TIA_WRITE_ADDRESSES, value, follows_write);
    else if (address & 0x200) riot_write(console, address, value);
    else console->machine.memory[address % RAM_SIZE] = value;
}
