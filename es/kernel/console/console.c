/* A console from frame to frame: where one ends, its screens, and its saved states. */
#include <stdlib.h>
#include <string.h>

#include "machine.h"

enum { MOST_INSTRUCTIONS = 25000 }; /* ale-py: an act ends here, and the next continues its frame */

Console *console_new(const uint8_t *rom, size_t rom_size, const uint8_t *ale_state,
                     size_t state_size, Wiring wiring, const Path *path, const char **reason) {
    Console *console = calloc(1, sizeof *console);
    *reason = console ? read_ale_state(console, rom, rom_size, ale_state, state_size) : "no memory";
    if (*reason) {
        free(console);
        return NULL;
    }
    console->controller = wiring.controller;
    console->display.hmove_blanks = wiring.hmove_blanks;
    console->overrun = (console->is_pal ? MAX_LINES : 291) * LINE_CYCLES;
    console->tia_run = path->tia->run;
    cartridge_map(console);
    cpu_decode(console);
    return console;
}

void console_free(Console *console) { free(console); }

int console_height(const Console *console) {
    return (console->display.bottom - console->display.top) / LINE_CLOCKS;
}

uint8_t *console_memory(Console *console) { return console->machine.memory; }

/* ---- Screens ---- */

static size_t screen_size(const Console *console) {
    return (size_t)console_height(console) * SCREEN_WIDTH;
}

static void paint(Console *console, const Log *log, int turn) {
    Tia tia = log->before;
    console->tia_run(&tia, &console->display, log->writes, log->end, log->clock,
                     &console->screens[turn], true);
}

static uint8_t *painted_screen(Console *console, int turn) {
    if (console->owed[turn]) paint(console, console->owed[turn], turn);
    console->owed[turn] = NULL;
    return (uint8_t *)console->screens[turn].pixels;
}

/* ale-py: it draws only as far as the TIA's last access, and older pixels stay in the rest. */
static void finish_screen(Console *console) {
    const int turn = console->turn;
    console->was_short = console->log->before.drawn > console->display.top + HBLANK ||
                         console->machine.tia.drawn < console->display.bottom;
    if (!console->was_short) {
        console->owed[turn] = console->paints ? NULL : console->log;
        return;
    }
    const Log *log = console->log;
    if (console->owed[turn] || !console->paints) {
        painted_screen(console, turn);
        paint(console, log, turn);
    }
    tia_spill(log->before, &console->machine.tia, &console->display, log->writes, log->end,
              console->reads, &console->screens[turn]);
}

/* ale-py: where a jam cuts a frame short, the lines that remain turn grey. */
static void grey_out(Console *console) {
    Screen *screen = &console->screens[console->turn];
    const int first = console->machine.cycle / LINE_CYCLES - console->display.top / LINE_CLOCKS;
    painted_screen(console, console->turn);
    for (int row = first > 0 ? first : 0; row < console_height(console); row++) {
        for (int x = 0; x < SCREEN_WIDTH; x++)
            screen->pixels[row][x] = (screen->pixels[row][x] & 0x0F) >> 1;
        screen->lines[row].is_known = false;
    }
}

const uint8_t *console_screen(Console *console) { return painted_screen(console, console->turn); }

/* ---- Frames ---- */

/* Counts from a later cycle, which the timer and the music do not notice. */
static void rewind_cycles(Machine *machine, int32_t cycles) {
    machine->cycle -= cycles;
    machine->riot.started -= cycles;
    machine->riot.read_expired -= cycles;
    machine->dpc.music_cycle -= cycles;
}

/* The present line becomes line 0. */
static void start_frame(Console *console) {
    Machine *machine = &console->machine;
    Tia *tia = &machine->tia;
    const int32_t lines = machine->cycle / LINE_CYCLES, passed = lines * LINE_CYCLES;
    /* ale-py: its "never" counts down too, and comes after nine minutes without a VSYNC. */
    machine->vsync_ends -= (uint32_t)ale_clock(machine);
    rewind_cycles(machine, passed);
    machine->first_cycle = machine->cycle;
    machine->controllers.released -= passed;
    machine->frame_is_over = false;

    Latches *latches = &tia->latches;
    const int32_t since_hmove = CLOCKS_PER_CYCLE * folded_cycle(passed) - latches->last_hmove;
    latches->last_hmove = -(since_hmove < LINE_CLOCKS ? since_hmove : LINE_CLOCKS);
    tia->beam = 0;
    tia->line = console->display.top;
    tia->drawn = tia->line + HBLANK;
    latches->colour_loss = console->is_pal && lines % 2;
    for (int i = 0; i < 4; i++)
        latches->colour[i] = (latches->colour[i] & 0xFE) | latches->colour_loss;
    console->turn ^= 1;
}

static void start_log(Console *console) {
    Log *log = console->logs;
    while (log == console->owed[0] || log == console->owed[1]) log++;
    log->before = console->machine.tia;
    console->last_access = 0;
    memset(console->reads, 0, sizeof console->reads);
    console->applied = log->end = log->writes;
    console->log = log;
}

void console_act(Console *console, unsigned action, bool is_read) {
    Machine *machine = &console->machine;
    if (machine->cpu.is_jammed) return;
    if (machine->frame_is_over) start_frame(console);
    /* A game that sleeps until it is touched, like Montezuma's Revenge, never ends its frame. */
    if (machine->cycle >= LAST_CYCLE) rewind_cycles(machine, next_line_start(LAST_CYCLE / 2));
    controllers_set(console, action);
    start_log(console);
    console->paints = is_read || console->was_short; /* short frames come in runs */
    machine->cpu.bus = machine->memory[RAM_SIZE - 1]; /* ale-py: it has just copied the RAM */
    cpu_run(console, MOST_INSTRUCTIONS);
    bus_flush(console);
    finish_screen(console);
    if (machine->cpu.is_jammed) grey_out(console);
}

/* ---- States ---- */

static bool is_within(int64_t value, int64_t least, int64_t most) {
    return least <= value && value <= most;
}

/* All that is used as an index, a shift or a bound. */
bool machine_is_valid(const Console *console, const Machine *machine) {
    const Tia *tia = &machine->tia;
    const Latches *latches = &tia->latches;
    const Display *display = &console->display;
    bool valid =
        is_within(machine->cycle, 0, LAST_CYCLE + MOST_INSTRUCTIONS * LINE_CYCLES * 2) &&
        is_within(machine->first_cycle, 0, LINE_CYCLES) && machine->riot.shift <= 10 &&
        machine->dpc.music_fraction >= 0 && machine->dpc.music_fraction < 1 &&
        is_within(tia->line, display->top, display->bottom - LINE_CLOCKS) &&
        tia->line % LINE_CLOCKS == 0 &&
        is_within(tia->drawn, tia->line + HBLANK, tia->line + LINE_CLOCKS) &&
        is_within(latches->last_hmove, -(1 << 30), 1 << 30) && latches->reflected <= 1 &&
        latches->enabled < 1 << OBJECTS;
    for (Object object = 0; object < MOVABLE; object++)
        valid &= latches->shape[object] < SHAPES && latches->position[object] < SCREEN_WIDTH &&
                 latches->motion[object] < 16;
    for (int at = 0; at < 16; at++)
        valid &= machine->slices[at] < console->cartridge.rom_size / SLICE;
    return valid;
}

size_t console_state_size(const Console *console) {
    return sizeof(Machine) + 2 * screen_size(console);
}

void console_save(Console *console, uint8_t *state) {
    const size_t pixels = screen_size(console);
    memcpy(state, &console->machine, sizeof(Machine));
    for (int age = 0; age < 2; age++)
        memcpy(state + sizeof(Machine) + age * pixels,
               painted_screen(console, console->turn ^ age), pixels);
}

bool console_restore(Console *console, const uint8_t *state) {
    const size_t pixels = screen_size(console);
    Machine machine;
    memcpy(&machine, state, sizeof machine);
    if (!machine_is_valid(console, &machine)) return false;
    memcpy(&console->machine, state, sizeof machine);
    for (int age = 0; age < 2; age++) {
        Screen *screen = &console->screens[age];
        memcpy(screen->pixels, state + sizeof machine + age * pixels, pixels);
        for (int row = 0; row < console_height(console); row++) screen->lines[row].is_known = false;
        console->owed[age] = NULL;
    }
    console->turn = 0;
    cartridge_map(console);
    return true;
}
