#include "send.cuh"

extern "C" void send_from_plugin(int* inbox) { send(inbox); }
