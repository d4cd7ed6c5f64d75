#include "send.cuh"

extern "C" void send_from_linked_unit(int* inbox) { send(inbox); }
