#include <string>
#include <vector>

#include "bench/worker/worker.h"

int main(int argc, char** argv) { return fusebench::worker::run_worker({argv + 1, argv + argc}); }
