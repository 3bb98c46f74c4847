// The end of a seed, without faults.
#pragma once

// Releases every owner, which checks what it held. Then locks every key, which checks that nothing
// else is left, and waits for the notices that are owed.
void audit_run(void);
