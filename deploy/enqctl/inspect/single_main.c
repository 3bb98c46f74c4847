// The main function of a program that is one command. The build names it in SINGLE_COMMAND.
#include "deploy/enqctl/frame/command.h"

extern const Command SINGLE_COMMAND;

int main(int argc, char **argv) {
    return ctl_main_single(&SINGLE_COMMAND, argc, argv);
}
