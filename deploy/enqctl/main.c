#include "deploy/enqctl/frame/command.h"

int main(int argc, char **argv) {
    return ctl_main(argc, argv);
}
