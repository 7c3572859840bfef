/* The console's parts, and what each offers the others.
 *
 * A cycle is the processor's; cycle 0 starts the frame's line 0. Times that are kept for longer
 * are unsigned, and wrap round as ale-py's do. */
#ifndef ES_MACHINE_H
#define ES_MACHINE_H

#include "console.h"
#include "tia.h"

enum {
    MAX_ROM = 16384,
    SLICE = 1024, /* the smallest piece of ROM that a cartridge switches */
    MAX_LINES = 343,
    LAST_CYCLE = 1 << 30, /* that a frame counts to, which keeps cycles within an int32 */
    MAX_WRITES = MAX_LINES * LINE_CYCLES / 2, /* in an act */
};
/* BRK writes most often, three times in seven cycles. A write after MAX_LINES ends the act. */
_Static_assert(3 * (MAX_LINES * LINE_CYCLES / 7 + 2) <= MAX_WRITES, "a log must hold any act");

/* ---- The state. It has no pointers, and no field has values that C forbids. ---- */

typedef struct {
    uint16_t pc;
    uint16_t nz; /* Z if the low byte is 0, and N if either byte has bit 7 */
    uint8_t a, x, y, sp, carry, overflow, decimal, interrupts_off;
    uint8_t bus; /* its last byte; kept up only while code runs outside the cartridge */
    uint8_t is_jammed;
} Registers;

typedef struct {
    uint32_t started;      /* cycle */
    uint32_t read_expired; /* the cycle of the first read after it ran out */
    uint8_t value, shift, was_read_expired;
    uint8_t swacnt;
    uint8_t difficulty; /* bit 0 puts the left switch on A, and bit 1 the right */
} Riot;

typedef struct {
    int32_t resistance[2]; /* of the player's paddle and the idle one, in ohms */
    int32_t least, most;   /* their limits */
    uint32_t released;     /* the cycle at which the capacitors began to charge */
    uint8_t are_dumped, swcha, fire;
} Controllers;

typedef struct {
    uint8_t top[8], bottom[8], flag[8], is_music[8];
    uint16_t counter[8];
    uint32_t music_cycle;
    double music_fraction; /* of the oscillator's tick */
    uint8_t random;
} Dpc;

typedef struct {
    uint8_t memory[MEMORY_SIZE];
    Registers cpu;
    int32_t cycle;
    int32_t first_cycle; /* of this frame, which starts in the middle of a line */
    int32_t vsync_ends;  /* the ale_clock from which turning VSYNC off ends the frame */
    uint8_t frame_is_over;
    uint8_t slices[16]; /* the ROM's slice at each 1K of the addresses below 16K */
    Tia tia;
    Riot riot;
    Controllers controllers;
    Dpc dpc;
} Machine;

/* ---- What stays fixed ---- */

typedef enum { PLAIN, BANKED, SUPERCHIP, PARKER_BROTHERS, ACTIVISION, DPC } Scheme;

typedef struct {
    Scheme scheme;
    uint32_t rom_size;
    uint32_t run;                     /* bytes of ROM that always lie together */
    uint32_t plain_start, plain_size; /* the addresses at which a read only reads ROM */
    uint32_t first_hotspot, hotspots;
    const uint8_t *window; /* the ROM as it is now mapped, at (address & window_mask) */
    uint32_t window_mask;
    uint8_t rom[MAX_ROM];
    uint8_t assembled[3 * 4096]; /* the window, where it is not one piece of the ROM */
} Cartridge;

/* The instruction that starts at a byte of the ROM. */
typedef struct {
    uint16_t handler, operand;
} Instruction;

/* ---- A console ---- */

/* Enough to paint one act's pixels again. */
typedef struct {
    Tia before;
    int32_t clock; /* up to which it has been drawn */
    TiaWrite *end;
    TiaWrite writes[MAX_WRITES + LINE_WRITES]; /* a line's are read in whole blocks */
} Log;

struct Console {
    Machine machine;
    int32_t overrun; /* ale-py: a TIA write from this cycle on ends the frame */
    int32_t last_access;  /* the cycle of the latest TIA access that is not in the log */
    int32_t reads[READS_KEPT]; /* of the TIA in this act, for tia_spill */
    int32_t high_from[8]; /* the cycle from which each input, from INPT0 on, reads as high */
    bool is_pal;
    Controller controller;
    TiaRun *tia_run;
    Log *log;
    const TiaWrite *applied; /* how far the TIA has come in the log */
    bool paints;             /* in this act */
    Cartridge cartridge;
    unsigned origin; /* the address at which the running code's ROM would start */
    Instruction code[MAX_ROM + 1]; /* the last stands for all that is outside the ROM */
    Display display;

    /* ale-py: it draws on two screens in turn, and never clears them. Here a frame that is not
     * read is painted only if it is needed after all, from the log that `owed` points to. */
    int turn;
    bool was_short; /* the last act did not reach the end of the window */
    const Log *owed[2];
    Screen screens[2];
    Log logs[3];
};

void cpu_decode(Console *console);
/* Until the frame is over, or for this many instructions. */
void cpu_run(Console *console, int instructions);

/* Accesses at `machine.cycle`, which a write to WSYNC advances. `bus` is the bus's last byte. */
uint8_t bus_read(Console *console, unsigned address, uint8_t bus);
void bus_write(Console *console, unsigned address, uint8_t value, bool follows_write);
/* Lets the TIA work through its log. */
void bus_flush(Console *console);

uint8_t riot_read(Console *console, unsigned address);
void riot_write(Console *console, unsigned address, uint8_t value);
/* Cycles from `cycle` for which INTIM will surely stay above 0. */
int32_t riot_cycles_left(const Riot *riot, int32_t cycle);

void controllers_set(Console *console, unsigned action);
void controllers_dump(Console *console, bool is_on);

static inline void note_read(Console *console, int32_t cycle) {
    console->last_access = console->reads[(uint32_t)cycle % READS_KEPT] = cycle;
}

/* The TIA drives only the top bits of the bus. */
static inline uint8_t read_input(Console *console, unsigned address, int32_t cycle, uint8_t bus) {
    note_read(console, cycle);
    return (cycle >= console->high_from[address % 8]) << 7 | (bus & 0x3F);
}

/* ale-py's count of clocks since the frame began. */
static inline int32_t ale_clock(const Machine *machine) {
    return CLOCKS_PER_CYCLE * (uint32_t)(machine->cycle - machine->first_cycle);
}

static inline int32_t next_line_start(uint32_t cycle) {
    return (cycle + LINE_CYCLES - 1) / LINE_CYCLES * LINE_CYCLES;
}

/* A cycle in 16 bits. Long after the window, only its place within the line matters. */
static inline uint16_t folded_cycle(int32_t cycle) {
    enum { LATE = 800 * LINE_CYCLES };
    return cycle < LATE ? cycle : LATE + cycle % LINE_CYCLES;
}

/* name: ale-py's for the scheme. False if that is unknown, or the ROM does not suit it. */
bool cartridge_insert(Console *console, const char *name, const uint8_t *rom, size_t size);
void cartridge_select_bank(Machine *machine, unsigned bank);
void cartridge_select_slice(Machine *machine, unsigned segment, unsigned slice);
/* Brings the window up to date with the machine's slices. */
void cartridge_map(Console *console);
uint8_t cartridge_read(Console *console, unsigned address);
void cartridge_write(Console *console, unsigned address, uint8_t value);

static inline unsigned rom_offset(const Machine *machine, unsigned address) {
    return machine->slices[address / SLICE % 16] * SLICE + address % SLICE;
}

/* address: within the cartridge's 4K. */
void dpc_clock_random(Dpc *dpc);
uint8_t dpc_read(Console *console, unsigned address);
void dpc_write(Dpc *dpc, unsigned address, uint8_t value);

/* Sets up the cartridge, the window and the machine. Returns NULL, or what is wrong. */
const char *read_ale_state(Console *console, const uint8_t *rom, size_t rom_size,
                           const uint8_t *state, size_t state_size);
bool machine_is_valid(const Console *console, const Machine *machine);

#endif
