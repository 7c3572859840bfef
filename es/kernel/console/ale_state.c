/* Reads the state that ale-py serializes between two frames.
 *
 * It is a row of 32-bit little-endian numbers, truth values and counted strings. ale-py's clocks
 * count from the frame's first cycle, and the console's from the start of that cycle's line. */
#include <string.h>

#include "machine.h"

enum { PAL_HEIGHT = 250, LONGEST_NAME = 16 };
static const uint32_t ALE_TRUE = 0xFAB1FAB2;

typedef struct {
    const uint8_t *next;
    size_t left;
    bool is_damaged;
} Reader;

static const uint8_t *take(Reader *reader, size_t size) {
    reader->is_damaged |= size > reader->left;
    if (reader->is_damaged) return NULL;
    reader->left -= size;
    return (reader->next += size) - size;
}

static uint32_t number(Reader *reader) {
    uint32_t value = 0;
    const uint8_t *bytes = take(reader, sizeof value);
    if (bytes) memcpy(&value, bytes, sizeof value);
    return value;
}

static bool truth(Reader *reader) { return number(reader) == ALE_TRUE; }
static void skip_numbers(Reader *reader, size_t count) { take(reader, 4 * count); }
static void skip_string(Reader *reader) { take(reader, number(reader)); }

/* The name that opens a chip's section must start with `expected`. Its remainder goes to `rest`. */
static void open_section(Reader *reader, const char *expected, char rest[LONGEST_NAME]) {
    const size_t size = number(reader), known = strlen(expected);
    const uint8_t *name = take(reader, size);
    reader->is_damaged |= !name || size < known || size - known >= (rest ? LONGEST_NAME : 1) ||
                          memcmp(name, expected, known) != 0;
    if (rest && !reader->is_damaged) memcpy(rest, name + known, size - known);
}

static void read_bytes(Reader *reader, uint8_t *bytes, int count) {
    for (int i = 0; i < count; i++) bytes[i] = number(reader);
}

static void read_counted_bytes(Reader *reader, uint8_t *bytes, uint32_t count) {
    reader->is_damaged |= number(reader) != count;
    read_bytes(reader, bytes, count);
}

static void read_cpu(Reader *reader, Machine *machine) {
    Registers *cpu = &machine->cpu;
    open_section(reader, "M6502Low", NULL);
    cpu->a = number(reader);
    cpu->x = number(reader);
    cpu->y = number(reader);
    cpu->sp = number(reader);
    skip_numbers(reader, 1); /* the last opcode */
    cpu->pc = number(reader);
    cpu->nz = truth(reader) << 15;
    cpu->overflow = truth(reader);
    skip_numbers(reader, 1); /* B */
    cpu->decimal = truth(reader);
    cpu->interrupts_off = truth(reader);
    cpu->nz |= truth(reader);
    cpu->carry = truth(reader);
    machine->frame_is_over = number(reader) & 1;
}

static void read_riot(Reader *reader, Machine *machine) {
    Riot *riot = &machine->riot;
    open_section(reader, "M6532", NULL);
    read_counted_bytes(reader, machine->memory, RAM_SIZE);
    riot->value = number(reader);
    riot->shift = number(reader);
    riot->started = number(reader);
    riot->read_expired = number(reader);
    riot->was_read_expired = truth(reader);
    riot->swacnt = number(reader);
    skip_numbers(reader, 1); /* SWBCNT */
}

static void read_beam(Reader *reader, Console *console) {
    Machine *machine = &console->machine;
    Tia *tia = &machine->tia;
    const uint32_t offset = -number(reader); /* from ale-py's clocks to ours */
    machine->first_cycle = offset / CLOCKS_PER_CYCLE;
    const uint32_t top = offset + number(reader), bottom = offset + number(reader);
    const uint32_t drawn = offset + number(reader), left_in_line = number(reader);
    const uint32_t height = (bottom - top) / LINE_CLOCKS;
    reader->is_damaged |= top % LINE_CLOCKS || bottom % LINE_CLOCKS || top > bottom ||
                          bottom > MAX_LINES * LINE_CLOCKS || height < MIN_SCREEN_HEIGHT ||
                          height > MAX_SCREEN_HEIGHT || drawn > bottom ||
                          left_in_line > LINE_CLOCKS;
    if (reader->is_damaged) return;
    console->display.top = top;
    console->display.bottom = bottom;
    console->is_pal = height == PAL_HEIGHT;
    tia->line = drawn + left_in_line - LINE_CLOCKS;
    tia->beam = drawn;
    tia->drawn = tia->beam > tia->line + HBLANK ? tia->beam : tia->line + HBLANK;
    tia->latches.colour_loss = number(reader) % 2 && console->is_pal;
    skip_numbers(reader, 1); /* the present line */
    machine->vsync_ends = number(reader);
}

/* Its collision bits come as bit 7, then bit 6, of each address, with none for CXBLPF's bit 6. */
static uint16_t reorder_collisions(uint32_t bits) {
    bits = (bits & 0x1FFF) | (bits & 0x6000) << 1;
    return (bits & 0x5555) << 1 | (bits & 0xAAAA) >> 1;
}

/* It leaves out whether first copies are hidden, and the playfield's latched reflection. */
static void read_tia(Reader *reader, Console *console) {
    Latches *tia = &console->machine.tia.latches;
    const uint8_t *mirrored = console->display.tables.mirrored;
    open_section(reader, "TIA", NULL);
    read_beam(reader, console);
    skip_numbers(reader, 2); /* the enabled objects, VSYNC */
    tia->vblank = number(reader) & 2;
    read_bytes(reader, tia->nusiz, 2);
    read_bytes(reader, tia->colour, 4);
    tia->ctrlpf = number(reader);
    skip_numbers(reader, 1); /* CTRLPF's priority and score bits */
    for (int player = 0; player < 2; player++) tia->refp[player] = truth(reader);
    const uint32_t playfield = number(reader);
    for (int i = 0; i < 3; i++) tia->playfield[i] = (playfield << 4 >> 8 * i) & 0xFF;
    read_bytes(reader, tia->graphics, 2);
    read_bytes(reader, tia->delayed_graphics, 2);
    for (Object object = M0; object <= BL; object++) tia->graphics[object] = 2 * truth(reader);
    tia->delayed_graphics[BL] = 2 * truth(reader);
    read_bytes(reader, tia->motion, MOVABLE);
    for (int player = 0; player < 2; player++) tia->vdel[player] = truth(reader);
    tia->vdel[BL] = truth(reader);
    for (int player = 0; player < 2; player++) tia->resmp[player] = truth(reader);
    console->machine.tia.collisions = reorder_collisions(number(reader));
    read_bytes(reader, tia->position, MOVABLE);
    skip_numbers(reader, 2); /* the players' patterns */
    tia->last_hmove = number(reader) + (uint32_t)CLOCKS_PER_CYCLE * console->machine.first_cycle;
    tia->hmove_blank = truth(reader);
    tia->stars = truth(reader);
    tia->star_phase = number(reader);
    console->machine.controllers.are_dumped = truth(reader);
    console->machine.controllers.released = number(reader);
    open_section(reader, "TIASound", NULL);
    skip_numbers(reader, 7);

    tia->reflected = tia->ctrlpf & REFLECT;
    tia->shape[BL] = ball_shape(tia->ctrlpf);
    for (int player = 0; player < 2; player++) {
        tia->shape[P0 + player] = PLAYER_SHAPES + (tia->nusiz[player] & 7);
        tia->shape[M0 + player] = missile_shape(tia->nusiz[player]);
    }
    tia->enabled = (playfield != 0) << PF;
    for (Object object = 0; object < MOVABLE; object++) {
        tia->pattern[object] = shown_pattern(tia, mirrored, object);
        tia->enabled |= (tia->pattern[object] != 0) << object;
    }
}

static void read_dpc(Reader *reader, Dpc *dpc) {
    read_counted_bytes(reader, dpc->top, 8);
    read_counted_bytes(reader, dpc->bottom, 8);
    skip_numbers(reader, 1);
    for (int fetcher = 0; fetcher < 8; fetcher++) dpc->counter[fetcher] = number(reader);
    read_counted_bytes(reader, dpc->flag, 8);
    skip_numbers(reader, 1);
    for (int voice = 5; voice < 8; voice++) dpc->is_music[voice] = truth(reader);
    dpc->random = number(reader);
    dpc->music_cycle = number(reader);
    dpc->music_fraction = number(reader) / 1e8;
}

static void read_cartridge(Reader *reader, Console *console) {
    const Scheme scheme = console->cartridge.scheme;
    if (scheme == PARKER_BROTHERS) {
        uint8_t slices[4];
        read_counted_bytes(reader, slices, 4);
        for (int segment = 0; segment < 4; segment++)
            cartridge_select_slice(&console->machine, segment, slices[segment]);
    } else if (console->cartridge.hotspots) {
        cartridge_select_bank(&console->machine, number(reader));
    }
    if (scheme == SUPERCHIP)
        read_counted_bytes(reader, console->machine.memory + RAM_SIZE, RAM_SIZE);
    if (scheme == DPC) read_dpc(reader, &console->machine.dpc);
}

const char *read_ale_state(Console *console, const uint8_t *rom, size_t rom_size,
                           const uint8_t *state, size_t state_size) {
    Machine *machine = &console->machine;
    Reader reader = {state, state_size, false};
    tia_make_tables(&console->display.tables);
    for (int paddle = 0; paddle < 2; paddle++)
        machine->controllers.resistance[paddle] = number(&reader);
    skip_numbers(&reader, 3); /* two frame counts, and the mode, which the game's RAM holds too */
    machine->riot.difficulty = number(&reader);
    skip_numbers(&reader, 1); /* the size of the rest */
    skip_string(&reader);     /* the ROM's MD5 */
    open_section(&reader, "System", NULL);
    const uint32_t cycle = number(&reader);
    skip_string(&reader); /* a random generator, which only a reset uses */
    read_cpu(&reader, machine);
    read_riot(&reader, machine);
    read_tia(&reader, console);
    char scheme[LONGEST_NAME] = {0};
    open_section(&reader, "Cartridge", scheme);
    if (!reader.is_damaged && !cartridge_insert(console, scheme, rom, rom_size))
        return "the console has no such cartridge";
    read_cartridge(&reader, console);
    take(&reader, reader.left - 8); /* the variables of the game's rule */
    machine->controllers.least = number(&reader);
    machine->controllers.most = number(&reader);

    const uint32_t offset = machine->first_cycle;
    machine->cycle = cycle + offset;
    machine->riot.started += offset;
    machine->riot.read_expired += offset;
    machine->controllers.released += offset;
    machine->dpc.music_cycle += offset;
    return reader.is_damaged || !machine_is_valid(console, machine) ? "the state is damaged" : NULL;
}
