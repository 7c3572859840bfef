/* From ale-py's actions to a joystick's or a paddle's pins. */
#include "machine.h"

enum { UP = 1, DOWN = 2, LEFT = 4, RIGHT = 8, FIRE = 16 }; /* the first four as in SWCHA */
enum { PADDLE_STEP = 23000 }; /* ohms */
enum { ALWAYS = 0, NEVER = INT32_MAX };       /* cycles */

static const uint8_t PRESSED[ACTIONS] = {
    0, FIRE,
    UP, RIGHT, LEFT, DOWN, UP | RIGHT, UP | LEFT, DOWN | RIGHT, DOWN | LEFT,
    FIRE | UP, FIRE | RIGHT, FIRE | LEFT, FIRE | DOWN,
    FIRE | UP | RIGHT, FIRE | UP | LEFT, FIRE | DOWN | RIGHT, FIRE | DOWN | LEFT,
};

static bool is_paddle(Controller controller) {
    return controller == PADDLE || controller == SWAPPED_PADDLE;
}

/* The cycle at which a paddle's capacitor is charged, after 1.6 RC. ale-py: it compares unsigned
 * cycles since the frame began, so one that was charged before then never is. */
static int32_t charged_at(const Machine *machine, int paddle) {
    const Controllers *controllers = &machine->controllers;
    const double seconds = 1.6 * controllers->resistance[paddle] * 0.01e-6;
    const uint32_t wait =
        controllers->released + (int32_t)(seconds * 1.19e6) - (int64_t)machine->first_cycle;
    return controllers->are_dumped || wait > LAST_CYCLE
               ? NEVER
               : machine->first_cycle + (int32_t)wait + 1;
}

/* ale-py: the fire buttons have no latch. */
static void set_inputs(Console *console) {
    const Controller controller = console->controller;
    const bool fire = console->machine.controllers.fire, is_swapped = controller == SWAPPED_PADDLE;
    int32_t *high_from = console->high_from;
    for (int input = 0; input < 8; input++) high_from[input] = NEVER;
    for (int paddle = 0; paddle < 2 && is_paddle(controller); paddle++)
        high_from[paddle ^ is_swapped] = charged_at(&console->machine, paddle);
    if (is_swapped) high_from[INPT2 - INPT0] = high_from[INPT3 - INPT0] = ALWAYS;
    if (!fire || controller != LEFT_JOYSTICK) high_from[INPT4 - INPT0] = ALWAYS;
    if (!fire || controller != RIGHT_JOYSTICK) high_from[INPT5 - INPT0] = ALWAYS;
}

static void turn_paddle(Controllers *controllers, int paddle, int32_t change) {
    int64_t ohms = (int64_t)controllers->resistance[paddle] + change;
    if (ohms < controllers->least) ohms = controllers->least;
    if (ohms > controllers->most) ohms = controllers->most;
    controllers->resistance[paddle] = (int32_t)ohms;
}

void controllers_set(Console *console, unsigned action) {
    Controllers *controllers = &console->machine.controllers;
    const unsigned pressed = PRESSED[action < ACTIONS ? action : 0];
    controllers->fire = pressed & FIRE;
    if (is_paddle(console->controller)) {
        controllers->swcha = !controllers->fire              ? 0xFF
                             : console->controller == PADDLE ? 0x7F
                                                             : 0xBF;
        turn_paddle(controllers, 0,
                    pressed & LEFT    ? PADDLE_STEP
                    : pressed & RIGHT ? -PADDLE_STEP
                                      : 0);
        turn_paddle(controllers, 1, 0);
    } else {
        controllers->swcha = ~((pressed & ~FIRE) << (console->controller == LEFT_JOYSTICK ? 4 : 0));
    }
    set_inputs(console);
}

/* Bit 7 of VBLANK grounds the paddles' capacitors. */
void controllers_dump(Console *console, bool is_on) {
    Controllers *controllers = &console->machine.controllers;
    if (controllers->are_dumped && !is_on) controllers->released = console->machine.cycle;
    controllers->are_dumped = is_on;
    set_inputs(console);
}
